// The registries that are installed with the package.
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "importer/tuner/manifests/definition.h"
#include "lib/store/snapshot.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

constexpr const char* kHopperRegistry = PLANREG_SOURCE_DIR "/tools/registries/hopper.planreg";
constexpr const char* kH100Registry = PLANREG_SOURCE_DIR "/tools/registries/h100.planreg";

TEST_CASE("Every shipped registry is whole, and within 12 MiB") {
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::path(kH100Registry).parent_path())) {
    INFO(file.path());
    CHECK(file.file_size() <= 12 << 20);
    RegtoolOutput({"verify", file.path()});
  }
}

TEST_CASE("The H100's registry has tensor-core plans for awkward sizes, through both APIs") {
  const Registry registry = Value(Registry::Open(kH100Registry));
  const std::string conv = "conv --dir=FWD_I --dt=f16 --stag=axb --dtag=axb ";
  for (const Api api : {Api::kCuda, Api::kOpenCl}) {
    const Selector selector = Value(Selector::Create(registry, {.api = api}));
    for (const std::string& text : std::vector<std::string>{
             "matmul --dt=bf16 --stag=ab --wtag=ba --dtag=ab 17408x2048:2048x128000",
             "matmul --dt=f16 --stag=ab --wtag=ba --dtag=ab 1024x768:768x50257",
             "matmul --dt=f16 --stag=ab --wtag=ba --dtag=ab 4096x4097:4097x4096",
             "conv --dir=FWD_I --attr-fpmath=tf32 mb8ic128ih56oc128kh3ph1",
             conv + "mb44ic128ih640oc128kh3ph1", conv + "mb32ic256ih80oc255kh1",
             conv + "mb32ic131ih56oc128kh3ph1", conv + "mb4ic128ih512oc3kh3ph1"}) {
      INFO(text);
      const Problem problem = Value(Problem::Parse(text));
      Candidate best;
      Plan plan;
      REQUIRE(selector.Select(problem, {&best, 1}).ok());
      RequireOk(selector.Resolve(problem, best, &plan));
      CHECK(plan.family().ends_with(api == Api::kCuda ? "_hopper" : "_mma"));
    }
  }
}

TEST_CASE("The Hopper registry has a measured result for its workload, through both APIs") {
  const std::string workload = PLANREG_SOURCE_DIR "/tools/workloads/hopper.txt";
  for (const char* api : {"cuda", "opencl"}) {
    INFO(api);
    std::istringstream answers(
        RegtoolOutput({"query", kHopperRegistry, "--api", api, "--json", "--workload", workload}));
    size_t measured = 0;
    for (std::string line; std::getline(answers, line);)
      measured += nlohmann::json::parse(line)["candidates"][0]["source"] == "measured";
    CHECK(measured == 23 * 3 * 2);
  }
}

TEST_CASE("An H100 gets tensor-core plans from the Hopper registry") {
  const Registry registry = Value(Registry::Open(kHopperRegistry));
  REQUIRE(registry.devices().size() == 1);
  const Selector selector = Value(Selector::Create(
      registry, {.device = {.name = "NVIDIA H100 PCIe", .is_gpu = true, .compute_units = 114},
                 .allow_nearest_device = true}));
  CHECK(selector.device().name == "NVIDIA H200");
  for (const char* text : {"conv --dt=f16 --attr-post-ops=relu mb5ic96ih20oc160kh3ph1",
                           "matmul --dt=f16 1000x512:512x768"}) {
    const Problem problem = Value(Problem::Parse(text));
    Candidate best;
    Plan plan;
    REQUIRE(selector.Select(problem, {&best, 1}).ok());
    RequireOk(selector.Resolve(problem, best, &plan));
    CHECK(plan.family().ends_with("_mma"));
  }
}

TEST_CASE("Families that are passed over as far too slow are still listed, after the best") {
  const Selector selector =
      Value(Selector::Create(Value(Registry::Open(kHopperRegistry)), {.price_launches = false}));
  const Problem problem = Value(
      Problem::Parse("conv --dir=FWD_I --dt=f16 --stag=axb --dtag=axb mb26ic616ih84oc624kh1"));
  std::map<std::string_view, double> expected;
  for (const KernelExplanation& kernel : selector.Explain(problem).kernels) {
    if (kernel.state == "active" && kernel.obstacle.empty() && std::isfinite(kernel.modelled_ns))
      expected[kernel.kernel] = kernel.modelled_ns;
  }
  Candidate best;
  REQUIRE(selector.Select(problem, {&best, 1}).ok());
  const auto time_of = [](const auto& entry) { return entry.second; };
  CHECK(best.kernel == std::ranges::min_element(expected, {}, time_of)->first);

  std::vector<Candidate> all(256);
  all.resize(selector.Select(problem, all).count);
  CHECK(all[0].kernel == best.kernel);
  CHECK(all.back().kernel == "conv_fwd_plain");
  CHECK(all.size() == expected.size());
}

TEST_CASE("A time that bandwidth decides is the same when it comes from the cache") {
  const Selector selector = Value(Selector::Create(Value(Registry::Open(kHopperRegistry))));
  const Problem problem = Value(Problem::Parse("conv --dir=FWD_I --dt=f16 mb32ic1000ih130oc8kh1"));
  Candidate first;
  Candidate again;
  REQUIRE(selector.Select(problem, {&first, 1}).ok());
  REQUIRE(selector.Select(problem, {&again, 1}).ok());
  CHECK(first.time_ns == again.time_ns);
}

TEST_CASE("The H100's registry has every built-in family as it is today", "[.release]") {
  const Registry registry = Value(Registry::Open(kH100Registry));
  // Buckets that were built apart can hold different revisions of a family.
  std::map<std::string, std::set<std::string>> shipped;
  for (const internal::Family& family : RegistryAccess::Of(registry).families())
    shipped[family.record.name].insert(family.record.revision);
  for (const importer::FamilyDefinition& family : Value(importer::LoadBuiltInFamilies())) {
    INFO(family.spec.name);
    CHECK(shipped[family.spec.name] == std::set{Value(Writer().AddFamily(family.spec))});
    shipped.erase(family.spec.name);
  }
  for (const auto& [name, revisions] : shipped) FAIL_CHECK(name << " is no longer built in");
}

}  // namespace
}  // namespace planreg::testing
