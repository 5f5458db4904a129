// Packed registries, on the stand-in CUDA driver and on the OpenCL test device.
#include <nlohmann/json.hpp>

#include "importer/tuner/device/checker.h"
#include "planreg/writer.h"
#include "tests/lib/c/product_registry.h"
#include "tests/support/backend.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

using nlohmann::json;

const SelectorOptions kWithoutCompilers = {.compilers = {false, false}};

// The products' registry has two kernels that compile, and the copy that transposed weights need.
struct Packed {
  TempFolder folder;
  std::string original = folder / "products";
  std::string path = folder / "packed";

  Packed() { REQUIRE(WriteProductRegistry(original.c_str())); }

  Finished OnStandIn(std::vector<std::string> words) const {
    words.insert(words.begin(),
                 {"env", "LD_LIBRARY_PATH=" + ProgramPath("../stand_in"), ProgramPath("regtool")});
    words.insert(words.end(), {"--nearest", "--cache", folder / "cache", "--json"});
    return Process(words).Wait();
  }

  json PackForOpenCl(const std::string& problem) const {
    return json::parse(RegtoolOutput(
        {"pack", original, "-o", path, problem, "--nearest", "--json", "--device", TestDevice()}));
  }

  Result<Plan> PlanFor(const Selector& selector, std::string_view text) const {
    const Problem problem = Value(Problem::Parse(text));
    Candidate pick;
    if (!selector.Select(problem, {&pick, 1}).ok()) {
      return Status(StatusCode::kNothingFits, selector.Explain(problem).reason);
    }
    Plan plan;
    RequireOk(selector.Resolve(problem, pick, &plan));
    return plan;
  }
};

TEST_CASE_METHOD(Packed, "A packed registry runs new shapes from its binaries alone", "[pack]") {
  const json report = PackForOpenCl("matmul --wtag=ba 8x8:8x8");
  CHECK(report["kernels"] == 2);
  CHECK(report["programs"] == 2);
  RegtoolOutput({"verify", path});

  // With its sources spoilt, only the binaries can give a result.
  json document = json::parse(RegtoolOutput({"dump", path, "--json"}));
  for (const json& samples : document["samples"]) CHECK(samples["samples"].empty());
  for (json& family : document["families"]) {
    for (json& source : family["sources"]) source["text"] = "spoilt";
  }
  RegtoolOutput({"restore", "-o", path, folder.Write("dump.json", document.dump())});
  const Selector selector = Value(Selector::Create(Value(Registry::Open(path)), kWithoutCompilers));
  const auto queue = OpenTestQueue();
  constexpr std::string_view kUnseen = "matmul --wtag=ba 5x11:11x7";
  const importer::Execution run = Value(
      importer::Checker(queue.get())
          .Check(selector, Value(Problem::Parse(kUnseen)), Value(PlanFor(selector, kUnseen))));
  CHECK_FALSE(run.fault);
}

TEST_CASE_METHOD(Packed, "With no compiler, a plan is offered only if all of it is packed",
                 "[pack]") {
  PackForOpenCl("matmul --stag=ab --wtag=ab --dtag=ab 8x8:8x8");
  const Registry registry = Value(Registry::Open(path));
  const Selector without = Value(Selector::Create(registry, kWithoutCompilers));
  const Plan plan = Value(PlanFor(without, "matmul --wtag=ab 5x11:11x7"));
  CHECK_FALSE(plan.steps().back().binary.empty());
  CheckError(PlanFor(without, "matmul --wtag=ba 8x8:8x8").status(), StatusCode::kNothingFits,
             "reorder");
  const Selector with = Value(Selector::Create(registry));
  CHECK(Value(PlanFor(with, "matmul --wtag=ba 8x8:8x8")).steps()[0].binary.empty());

  SelectorOptions elsewhere = kWithoutCompilers;
  SECTION("Another driver") { elsewhere.device.driver = "another"; }
  SECTION("Another API") { elsewhere.api = Api::kCuda; }
  CheckError(
      PlanFor(Value(Selector::Create(registry, elsewhere)), "matmul --wtag=ab 8x8:8x8").status(),
      StatusCode::kNothingFits, "not packed for this device and API");
}

TEST_CASE_METHOD(Packed, "Pins apply with no compiler, beyond the workload too", "[pack]") {
  const std::string pinned = "matmul --wtag=ab 70x8:8x8";
  Writer writer = Value(Writer::Open(original));
  const Range rows = {"m", 64, 128};
  const std::span<const Range> ranges(&rows, GENERATE(0, 1));
  RequireOk(writer.SetPin("Any device", "product_t2", Value(Problem::Parse(pinned)), ranges));
  RequireOk(writer.Publish(original));
  PackForOpenCl("matmul --wtag=ab 8x8:8x8");
  const Selector selector = Value(Selector::Create(Value(Registry::Open(path)), kWithoutCompilers));
  CHECK(Value(PlanFor(selector, pinned)).kernel() == "product_t2");
}

TEST_CASE_METHOD(Packed, "A refused binary gives way to its source", "[pack]") {
  const std::string problem = "matmul --wtag=ab 8x8:8x8";
  REQUIRE(OnStandIn({"pack", original, "-o", path, problem, "--api", "cuda"}).status == 0);
  json document = json::parse(RegtoolOutput({"dump", path, "--json"}));
  CHECK(document["pack"]["compute_capability"] == 75);
  document["pack"]["binaries"][0]["bytes"] = {1, 2, 3};
  RegtoolOutput({"restore", "-o", path, folder.Write("dump.json", document.dump())});

  const std::vector<std::string> run = {"run", path, problem, "--backend", "cuda", "--check"};
  CHECK(json::parse(OnStandIn(run).out)["correct"] == true);
  const Finished again =
      OnStandIn({"pack", path, "-o", folder / "again", problem, "--api", "cuda"});
  CHECK_THAT(again.err, ContainsSubstring("it is packed"));
}

TEST_CASE_METHOD(Packed, "A packed registry is shown and verified as what it is", "[pack]") {
  const std::string problem = "matmul --wtag=ab 8x8:8x8";
  const std::string times = folder.Write("t.csv", "problem,kernel,time_ns\nconv ic1ih1oc1kh1,k,9");
  RegtoolOutput({"import-timings", times, "-o", original, "--device", "Any device"});
  const std::string workload = folder.Write("w", problem + "\nconv ic1ih1oc1kh1");
  REQUIRE(
      OnStandIn({"pack", original, "-o", path, "--workload", workload, "--api", "cuda"}).status ==
      0);
  CHECK_THAT(RegtoolOutput({"dump", path}),
             ContainsSubstring(
                 "Packed for CUDA, on Stand-in Turing; it suits GPUs of compute capability 7.5"));
  // The convolution's measured result has lost its sample, which is no fault.
  RegtoolOutput({"verify", path, "--workload", workload});
  const Finished other = Regtool({"verify", path, problem, "--api", "opencl"});
  CHECK(other.status == 1);
  CHECK_THAT(other.out, ContainsSubstring("not packed for this device and API"));
}

TEST_CASE_METHOD(Packed, "Packing loses nothing, and a packed file is not rewritten", "[pack]") {
  const std::string before = ReadFile(original);
  CHECK(Regtool({"pack", original, "-o", original, "matmul 8x8:8x8", "--nearest"}).status == 2);
  CHECK(ReadFile(original) == before);
  const Finished unfit = Regtool({"pack", original, "-o", path, "matmul 2x8x8:2x8x8", "--nearest"});
  CHECK(unfit.status == 1);
  CHECK_THAT(unfit.err, ContainsSubstring("nothing fits 'matmul 2x8x8:2x8x8'"));
  CHECK_FALSE(std::filesystem::exists(path));

  PackForOpenCl("matmul 8x8:8x8");
  const std::string packed = ReadFile(path);
  CHECK_THAT(Regtool({"refit", path}).err, ContainsSubstring("it is packed"));
  CHECK_THAT(Regtool({"merge", "-o", path, path, original}).err, ContainsSubstring("it is packed"));
  CHECK(ReadFile(path) == packed);
}

}  // namespace
}  // namespace planreg::testing
