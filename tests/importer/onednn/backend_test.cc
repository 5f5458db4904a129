#include "importer/backends/onednn/backend.h"

#include "importer/backends/backends.h"
#include "importer/backends/onednn/run.h"
#include "importer/operations/reference.h"
#include "importer/tuner/device/devices.h"
#include "importer/tuner/search/build.h"
#include "tests/support/process.h"

namespace planreg::testing {
namespace {

using importer::OneDnnCase;
using importer::OneDnnRun;
using onednn::Open;

// What an engine would have without a registry.
dnnl::primitive_desc OwnChoice(const OneDnnCase& given) {
  dnnl::primitive_desc first;
  onednn::detail::Walk(given.operation, [&](const dnnl::primitive_desc& offer) {
    first = offer;
    return true;
  });
  REQUIRE(first);
  return first;
}

// Without VNNI, oneDNN adds pairs of 8-bit products in 16 bits, so u8 inputs are kept small.
OneDnnCase CaseOf(std::string_view text) {
  OneDnnCase given{Value(Problem::Parse(text))};
  given.inputs = importer::RandomInputs(given.problem, 1);
  for (importer::HostTensor& input : given.inputs) {
    if (input.type != DataType::kU8) continue;
    for (float& value : input.values) value = std::min(value, 100.0F);
  }
  given.expected = Value(importer::ReferenceOutputs(given.problem, given.inputs));
  given.operation = Value(
      importer::ToOneDnnOperation(importer::OpenOneDnnEngine(0), given.problem, &given.inputs));
  return given;
}

TEST_CASE("A primitive descriptor gives its problem, and each kernel gives the right results") {
  const std::pair<std::string_view, Open> cases[] = {
      {"conv --dir=FWD_B mb2ic16ih9oc32kh3ph1", Open::kAll},
      {"conv --dir=FWD_I --stag=abx --dtag=abx --attr-post-ops=sum:0.5+relu:0.1 "
       "g2mb2ic32ih9iw7oc32oh4ow5kh3kw2sh2dw1",
       Open::kWeights},
      {"conv --dir=FWD_I --stag=aBx8b --wtag=abx --dtag=axb mb1ic12iw9oc8kw1", Open::kNone},
      {"conv --dir=FWD_I --stag=abx --dtag=abx --attr-post-ops=mul:f32:common+clip:-1:1 "
       "mb2ic16id4oc16kd3pd1",
       Open::kWeights},
      {"conv --dir=FWD_B --dt=u8:s8:f32 --attr-scales=src:common:0.5+wei:per_oc+dst:common:2 "
       "--attr-zero-points=src:common:3 mb2ic16ih6oc16kh3",
       Open::kAll},
      {"conv --dir=BWD_D mb2ic16ih8oc16oh4kh1sh2", Open::kAll},
      {"conv --dir=BWD_WB --stag=abx --wtag=abx --dtag=abx mb2ic16ih8oc16kh3ph1", Open::kNone},
      {"matmul --stag=ab --dtag=ab --attr-post-ops=add:f32:per_tensor 6x16:16x24", Open::kWeights},
      {"deconv --dir=FWD_B mb2ic16ih5oc8kh4sh2ph1", Open::kAll},
      {"deconv --dir=BWD_W mb2ic16ih5oc8kh3", Open::kAll},
      {"ip --dir=FWD_B mb4ic16ih3iw2oc24", Open::kAll},
      {"ip --dir=BWD_D --stag=ab --wtag=ba --dtag=ab mb4ic16oc24", Open::kNone},
      {"matmul --stag=abc --wtag=acb --dtag=abc --bia-dt=f32 --bia_mask=4 "
       "--attr-post-ops=add:f32:6 3x5x16:1x16x24",
       Open::kNone}};
  for (const auto& [text, open] : cases) {
    CAPTURE(text);
    const OneDnnCase given = CaseOf(text);
    const dnnl::primitive_desc own = OwnChoice(given);
    if (given.problem.traits().dst_scale.granularity == Granularity::kNone) {
      CHECK(Value(onednn::ProblemOf(own, open)).SameKey(given.problem));
    }
    const auto kernels = Value(importer::ListOneDnnKernels(given.operation.engine, given.problem));
    CHECK(kernels[0].starts_with(std::string(own.impl_info_str()) + "/given"));
    for (const std::string& kernel : kernels) {
      CAPTURE(kernel);
      const dnnl::primitive_desc picked = Value(onednn::Describe(own, given.problem, kernel));
      CHECK(kernel.starts_with(std::string(picked.impl_info_str()) + "/"));
      RequireOk(OneDnnRun(given, picked).Check());
    }
  }
}

TEST_CASE("A wrong result is noticed") {
  OneDnnCase given = CaseOf("conv --dir=FWD_I mb2ic16ih9oc32kh3ph1");
  given.inputs[1].values[7] += 1;
  CheckError(OneDnnRun(given, OwnChoice(given)).Check(), StatusCode::kInvalidArgument, "differ");
}

TEST_CASE("What a problem cannot hold is refused") {
  OneDnnCase given = CaseOf("matmul --stag=ab --wtag=ab --dtag=ab 4x8:8x16");
  CheckError(onednn::Describe(OwnChoice(given), given.problem, "fast/given").status(),
             StatusCode::kNothingFits, "does not offer fast/given");
  CheckError(onednn::ProblemOf({}).status(), StatusCode::kInvalidArgument, "not initialized");
  given.operation.src = {{4, 8}, dnnl::memory::data_type::f32, dnnl::memory::dims{12, 1}};
  CheckError(onednn::ProblemOf(OwnChoice(given), Open::kNone).status(), StatusCode::kUnsupported,
             "gaps");
  dnnl::post_ops chain;
  chain.append_binary(dnnl::algorithm::binary_max, given.operation.dst);
  given.operation.attributes.set_post_ops(chain);
  CheckError(onednn::ProblemOf(OwnChoice(given)).status(), StatusCode::kUnsupported, "post-op 0");
}

TEST_CASE("Choose takes the best kernel on offer, and otherwise oneDNN's own") {
  const OneDnnCase given = CaseOf("conv --dir=FWD_I --stag=abx --dtag=abx mb2ic16ih9oc32kh3ph1");
  const dnnl::primitive_desc own = OwnChoice(given);
  const auto kernels = Value(importer::ListOneDnnKernels(given.operation.engine, given.problem));
  REQUIRE(kernels.size() > 1);
  const auto choose = [&](double rival_ns, bool is_exact) {
    const TempFolder folder;
    Writer writer;
    RequireOk(writer.AddDevice({.name = "cpu"}));
    const std::pair<std::string, double> timings[] = {
        {"withdrawn/axb", 1000}, {kernels[0], 10000}, {kernels[1], rival_ns}};
    for (const auto& [kernel, time_ns] : timings) {
      RequireOk(writer.AddKernel("cpu", {.name = kernel}));
      RequireOk(writer.AddTiming("cpu", kernel, given.problem, {time_ns, 0, is_exact}));
    }
    RequireOk(writer.Publish(folder / "r"));
    const Selector selector = Value(Selector::Create(Value(Registry::Open(folder / "r"))));
    const onednn::Choice choice = onednn::Choose(selector, own, given.problem);
    RequireOk(OneDnnRun(given, choice.description).Check());
    return std::string(choice.kernel);
  };
  CHECK(choose(9500, true) == kernels[1]);
  CHECK(choose(11000, true).empty());
  CHECK(choose(9500, false).empty());
  CHECK(choose(3000, false) == kernels[1]);
}

TEST_CASE("A build times every kernel on the workload's problems, and resumes") {
  const TempFolder folder;
  const Problem problem = Value(Problem::Parse("conv --dir=FWD_I mb1ic16ih9oc32kh3ph1"));
  std::string warnings;
  importer::BuildOptions options{
      .output = folder / "r",
      .workers = {Value(importer::ChooseDevice(*Value(importer::FindBackend("onednn")), "cpu")),
                  {ProgramPath("regtool"), "worker"}},
      .problems = {{problem}, {Value(Problem::Parse("conv --dt=f64 mb1ic16ih9oc32kh3"))}},
      .library_training_problems = 0,
      .on_warning = [&](const std::string& text) { warnings += text; }};
  const importer::BuildReport first = Value(importer::BuildRegistry(options));
  CHECK(first.exact_problems == 1);
  CHECK(first.workload_problems == 2);
  CHECK(warnings.find("f64 is not supported") != std::string::npos);
  const std::string bytes = ReadFile(options.output);

  const Selector selector = Value(Selector::Create(Value(Registry::Open(options.output))));
  CHECK(selector.device().driver == onednn::Version());
  const auto kernels = Value(importer::ListOneDnnKernels(importer::OpenOneDnnEngine(0), problem));
  std::vector<Candidate> list(kernels.size());
  REQUIRE(selector.Select(problem, list).count == kernels.size());
  CHECK(list.back().source == Source::kMeasured);

  const importer::BuildReport second = Value(importer::BuildRegistry(options));
  CHECK(second.samples_measured == 0);
  CHECK(second.samples_reused == first.samples_measured);
  CHECK(ReadFile(options.output) == bytes);
}

TEST_CASE("A build with no budget left still covers its traits") {
  const TempFolder folder;
  const std::vector<std::string> build = {"build", "-o",   folder / "r", "--backend", "onednn",
                                          "--op",  "conv", "--device",   "cpu"};
  const auto with = [&](std::vector<std::string> more) {
    more.insert(more.begin(), build.begin(), build.end());
    return Regtool(more);
  };
  const Finished built = with({"--budget", "0.1s", "--json"});
  REQUIRE(built.status == 0);
  CHECK(built.out.find("\"complete\":false") != std::string::npos);
  CHECK(RegtoolOutput({"query", folder / "r", "conv mb8ic64ih56oc64kh3ph1", "--top", "20"})
            .find("/given") != std::string::npos);
  CHECK(with({"--specialize"}).status == 2);
}

}  // namespace
}  // namespace planreg::testing
