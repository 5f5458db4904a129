#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "importer/operations/bnorm/batch_norm.h"
#include "importer/operations/compare.h"
#include "importer/operations/draw.h"
#include "importer/operations/reference.h"
#include "importer/tuner/manifests/space.h"
#include "importer/tuner/search/targets.h"
#include "importer/writer/family_compiler.h"
#include "lib/expr/device_facts.h"
#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/importer/operations/draw_traits.h"
#include "tests/support/backend.h"
#include "tests/support/process.h"

namespace planreg::importer {
namespace {

using testing::CheckError;
using testing::RequireOk;
using testing::Value;

Problem Norm(const std::string& text) { return Value(Problem::Parse("bnorm " + text)); }

// Those that are written have a ">" before them.
std::string TensorNames(const std::string& options) {
  std::string names;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(Norm(options + " ic8ih3"))) {
    names += (tensor.is_written ? " >" : " ") + std::string(tensor.name);
  }
  return names.substr(1);
}

TEST_CASE("bnorm text has benchdnn's defaults, and round-trips") {
  const Problem usual = Norm("ic8ih4");
  CHECK(usual.traits().direction == Direction::kForwardTraining);
  CHECK(usual.traits().src_layout == Layout::Plain());
  for (const auto& [given, canonical] : std::initializer_list<std::pair<std::string, std::string>>{
           {"mb50_ic64_ih7iw7_n\"bn*4\"", "mb50ic64ih7"},
           {"ic32", "mb2ic32"},
           {"ic3iw9", "mb2ic3iw9"},
           {"--mb=5 ic3id2ih3iw4", "mb5ic3id2ih3iw4"},
           {"ic3eps1e-5_id4", "mb2ic3id4eps1e-05"},
           {"--flags=hrac --tag=any --dt=bf16 --dir=BWD_DW ic3ih2",
            "--dir=BWD_DW --dt=bf16 --tag=any --flags=CHA mb2ic3ih2"}}) {
    CHECK(Norm(given).ToString() == "bnorm " + canonical);
    CHECK(Norm(canonical).SameKey(Norm(given)));
  }
  internal::Random random(1);
  for (int draw = 0; draw < 200; ++draw) {
    const Problem like = Value(internal::WithTraits(usual, DrawTraits(usual, &random)));
    const Problem problem = DrawRagged(like, &random);
    CHECK(Value(Problem::Parse(problem.ToString())).SameKey(problem));
  }
}

TEST_CASE("bnorm keys leave out what changes no kernel") {
  CHECK(Norm("ic8ih4eps0.5").SameKey(Norm("ic8ih4")));
  CHECK(Norm("--tag=nhwc ic8ih4").SameKey(Norm("--tag=axb ic8ih4")));
  CHECK(Norm("--tag=axb ic8").SameKey(Norm("ic8")));
  CHECK(Norm("--dir=BWD_D --flags=H ic8ih4").SameKey(Norm("--dir=BWD_DW ic8ih4")));
  CHECK(!Norm("--dir=BWD_D --flags=C ic8ih4").SameKey(Norm("--dir=BWD_DW --flags=C ic8ih4")));
  CHECK(!Norm("--dir=FWD_I ic8ih4").SameKey(Norm("ic8ih4")));
  CHECK(!Norm("--tag=axb ic8ih4").SameKey(Norm("ic8ih4")));
}

TEST_CASE("Bad bnorm problems are refused with their cause") {
  using enum StatusCode;
  const auto status = [](const std::string& text) {
    return Problem::Parse("bnorm " + text).status();
  };
  CheckError(status("mb2ih4"), kInvalidArgument, "ic is missing");
  CheckError(status("mb0ic4"), kInvalidArgument, "mb is 0");
  CheckError(status("ic4oc4"), kInvalidArgument, "unknown key");
  CheckError(status("ic4id2ih2"), kInvalidArgument, "d is given");
  CheckError(status("ic4eps-1"), kInvalidArgument, "eps");
  CheckError(status("--flags=CX ic4"), kInvalidArgument, "GCHRA");
  CheckError(status("--dir=BWD_W ic4"), kInvalidArgument, "BWD_DW");
  CheckError(status("--stag=axb ic4"), kInvalidArgument, "does not apply");
  CheckError(status("--dt=f16:f16:f32 ic4"), kUnsupported, "one data type");
  CheckError(status("--attr-post-ops=relu ic4"), kUnsupported, "flags R and A");
  CheckError(Problem::BatchNorm({.spatial_rank = 4}, {}).status(), kInvalidArgument, "rank");
}

TEST_CASE("The flags and the direction decide bnorm's tensors") {
  CHECK(TensorNames("--dir=FWD_I") == "src >dst");
  CHECK(TensorNames("--dir=FWD_I --flags=GCHR") == "src >dst mean variance scale shift");
  CHECK(TensorNames("--flags=A") == "src >dst src_add >mask >mean >variance");
  CHECK(TensorNames("--dir=BWD_D --flags=CH") == "src diff_dst >diff_src mean variance scale");
  CHECK(TensorNames("--dir=BWD_DW --flags=CHA") ==
        "src diff_dst >diff_src >diff_src_add mask mean variance scale >diff_scale >diff_shift");
}

// Forward statistics from sums of x - centre and of its square, in the arithmetic of `Real`.
template <typename Real>
std::vector<float> VariancesBy(const HostTensor& src, bool is_centred, int64_t dropped = 0) {
  const int64_t channels = src.dims[1];
  const int64_t count = src.dims[0];
  std::vector<float> variances;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const Real centre = is_centred ? src.values[channel] : 0;
    Real sum = 0;
    Real squares = 0;
    for (int64_t i = 0; i < count - dropped; ++i) {
      const Real x = src.values[i * channels + channel] - centre;
      sum += x;
      squares += x * x;
    }
    const auto n = static_cast<Real>(count);
    variances.push_back(static_cast<float>(squares / n - sum / n * (sum / n)));
  }
  return variances;
}

TEST_CASE("The check catches a variance that a large mean has spoiled") {
  const Problem problem = Norm("mb3000ic6");
  const std::vector<HostTensor> inputs = RandomInputs(problem, 1);
  const std::vector<HostTensor> outputs = Value(ReferenceOutputs(problem, inputs));
  const HostTensor& mean = outputs.at(1);
  const HostTensor& variance = outputs.at(2);
  CHECK(mean.values[0] > 990 * std::sqrt(variance.values[0]));
  const auto passes = [&](std::vector<float> values) {
    HostTensor actual = variance;
    actual.values = std::move(values);
    return CompareOutputs(problem, variance, actual).ok();
  };
  CHECK(passes(VariancesBy<double>(inputs[0], false)));
  CHECK(passes(VariancesBy<float>(inputs[0], true)));
  CHECK(!passes(VariancesBy<float>(inputs[0], false)));
  CHECK(!passes(VariancesBy<float>(inputs[0], true, 1)));
}

// An invented GPU, with every preset of the forward families checked and none timed.
class InventedGpu {
 public:
  explicit InventedGpu(double kernel_ns, const std::string& slow_fact = "") {
    DeviceInfo device{.name = "gpu", .compute_units = 100, .max_threads = 1024};
    for (const std::string_view fact : internal::kDeviceFactNames) {
      if (!fact.ends_with("_gbps")) continue;
      device.calibration[std::string(fact)] =
          fact.starts_with("unit") || fact == slow_fact ? 50 : 2000;
    }
    device.calibration.insert({{"kernel_ns", kernel_ns}, {"cache_bytes", 4e7}});
    RequireOk(writer_.AddDevice(device));
    static const std::vector<FamilyDefinition> kFamilies = Value(LoadBuiltInFamilies());
    const Problem like = Norm("ic8");
    std::vector<std::string> names;
    for (const FamilyDefinition& family : kFamilies) {
      if (!family.Serves(like)) continue;
      Value(writer_.AddFamily(family.spec));
      for (const ParameterValues& values : Value(Enumerate(family.presets))) {
        const Result<std::string> name =
            writer_.AddDescriptor("gpu", like, family.spec.name, values);
        if (name.ok()) names.push_back(*name);
      }
    }
    // Checks may come in a later build than the descriptors.
    writer_.Fit();
    for (const std::string& name : names) {
      RequireOk(writer_.AddExtension("gpu", name, like, {"checked", "1"}));
    }
    Publish();
  }

  void Publish() {
    RequireOk(writer_.Publish(folder_ / "r"));
    selector_ = Value(Selector::Create(Value(Registry::Open(folder_ / "r"))));
  }
  Candidate Pick(const Problem& problem, const Query& query = {}) {
    Candidate candidate;
    last_ = selector_->Select(problem, {&candidate, 1}, query);
    REQUIRE(last_.ok());
    return candidate;
  }
  double ParameterOf(const Problem& problem, const Query& query, std::string_view name) {
    Plan plan;
    RequireOk(selector_->Resolve(problem, Pick(problem, query), &plan));
    for (const Parameter& parameter : plan.parameters()) {
      if (parameter.name == name) return parameter.value;
    }
    return -1;
  }

  Writer& writer() { return writer_; }
  const Selector& selector() const { return *selector_; }
  const Ignored& ignored() const { return last_.ignored; }

 private:
  testing::TempFolder folder_;
  Writer writer_;
  std::optional<Selector> selector_;
  Selection last_;
};

TEST_CASE("The bnorm model picks from calibration alone") {
  InventedGpu gpu(3000);
  const Problem few_channels = Norm("mb16ic8ih64");
  CHECK(gpu.Pick(Norm("mb8ic512ih6")).kernel.starts_with("bnorm_fused_abx"));
  CHECK(gpu.Pick(few_channels).kernel.starts_with("bnorm_split_abx"));
  CHECK(gpu.Pick(few_channels).source == Source::kModelled);
  CHECK(InventedGpu(1e5).Pick(few_channels).kernel.starts_with("bnorm_fused_abx"));

  // Far beyond the cache, two reads and a write go at the speed of memory.
  const Problem large = Norm("--tag=axb mb256ic256ih64");
  const KernelExplanation pick = gpu.selector().Explain(large).kernels.at(0);
  CHECK(std::abs(pick.modelled_ns / (1.5 * large.ByteCount() / 2000) - 1) < 0.05);
  std::map<std::string_view, double> launches_ns;
  for (const auto& [name, time_ns] : pick.terms_ns) {
    launches_ns[name.substr(0, name.find('.'))] += time_ns;
  }
  CHECK(std::abs(launches_ns["bnorm_sums"] / pick.modelled_ns - 1.0 / 3) < 0.03);
  CHECK(std::abs(launches_ns["bnorm_apply"] / pick.modelled_ns - 2.0 / 3) < 0.03);
}

TEST_CASE("The bnorm model charges for short runs, and for writing parts of sectors") {
  InventedGpu even(3000);
  // How many columns each run costs, where only that fact is slow.
  const auto columns = [&](const std::string& slow_fact, const std::string& shape, int block) {
    const Problem problem = Norm("--dir=FWD_I --tag=axb --flags=G " + shape);
    const Parameter forced[] = {{"channel_block", static_cast<double>(block)}};
    InventedGpu uneven(3000, slow_fact);
    const Candidate pick = uneven.Pick(problem, {.parameters = forced});
    const double extra_ns = pick.time_ns - even.Pick(problem, {.kernel = pick.kernel}).time_ns;
    const double runs = problem.ByteCount() / 2 / (4 * block);
    return std::round(extra_ns / runs / (16.0 / 50 - 16.0 / 2000));
  };
  CHECK(columns("memory_read_columns_gbps", "mb64ic256ih64", 32) == 1);
  CHECK(columns("memory_write_columns_gbps", "mb64ic256ih64", 4) == 1);
  CHECK(columns("memory_write_columns_gbps", "mb64ic256ih64", 32) == 0);
  CHECK(columns("memory_write_columns_gbps", "mb64ic252ih64", 32) == 1);
  CHECK(columns("cache_write_columns_gbps", "mb8ic256ih32", 4) == 1);
  CHECK(columns("cache_write_columns_gbps", "mb64ic256ih64", 4) == 0);
}

TEST_CASE("A build and the families agree on which problems take sums") {
  const std::string direction = GENERATE("FWD_I", "FWD_D", "BWD_D", "BWD_DW");
  const std::string flags = GENERATE("CH", "G", "GC", "GH", "GR");
  const Problem problem = Norm("--dir=" + direction + " --flags=" + flags + " mb8ic64ih8");
  static const std::vector<FamilyDefinition> kFamilies = Value(LoadBuiltInFamilies());
  const auto fused = std::find_if(kFamilies.begin(), kFamilies.end(), [](const auto& family) {
    return family.spec.name == "bnorm_fused_abx";
  });
  const internal::Family family = Value(internal::CompileFamily(fused->spec));
  CHECK(TakesSums(problem) ==
        (family.program.EvaluateOne(family.FindValue("needs_sums")->node, {&problem}) != 0));
}

TEST_CASE("A build for any batch normalisation can reorder masks") {
  const WeightedProblem wanted{Norm("ic8ih4")};
  const std::vector<Target> targets = MakeTargets({&wanted, 1});
  CHECK(std::any_of(targets.begin(), targets.end(), [](const Target& target) {
    return target.is_reorder() && target.likes[0].traits().src_type == DataType::kU8;
  }));
}

TEST_CASE("Samples correct the bnorm model") {
  InventedGpu gpu(3000);
  const Problem unseen = Norm("mb8ic512ih6");
  const std::string kernel(gpu.Pick(unseen).kernel);
  const double calibrated_ns = gpu.Pick(unseen).time_ns;
  for (const char* shape : {"mb4ic256ih8", "mb32ic640ih4", "mb16ic1024ih12"}) {
    const double time_ns = 3 * gpu.Pick(Norm(shape), {.kernel = kernel}).time_ns;
    RequireOk(gpu.writer().AddTiming("gpu", kernel, Norm(shape), {time_ns, 0, false}));
  }
  gpu.Publish();
  CHECK(std::abs(gpu.Pick(unseen, {.kernel = kernel}).time_ns / calibrated_ns - 3) < 0.1);
  CHECK(gpu.Pick(unseen).kernel != kernel);
}

TEST_CASE("An override comes before a measurement, and that before the model") {
  InventedGpu gpu(3000);
  const Problem problem = Norm("--tag=axb mb32ic64ih40");
  const Parameter atomics[] = {{"reduce", 2}};
  const Parameter one_pass[] = {{"passes", 1}};
  const Parameter two_passes[] = {{"passes", 2}};
  const std::string measured(gpu.Pick(problem, {.parameters = atomics}).kernel);
  CHECK(gpu.Pick(problem).kernel != measured);
  RequireOk(gpu.writer().AddTiming("gpu", measured, problem, {.time_ns = 1e6}));
  gpu.Publish();
  CHECK(gpu.Pick(problem).kernel == measured);
  CHECK(gpu.Pick(problem, {.parameters = one_pass}).source == Source::kMeasured);
  CHECK(gpu.ParameterOf(problem, {.parameters = two_passes}, "passes") == 2);
  CHECK(!gpu.ignored().any());

  CHECK(gpu.ParameterOf(problem, {.deterministic = true, .parameters = atomics}, "reduce") != 2);
  CHECK(gpu.ignored().parameters);
  const Parameter odd_block[] = {{"channel_block", 7}};
  CHECK(gpu.Pick(problem, {.parameters = odd_block}).kernel == measured);
  CHECK(gpu.ignored().parameters);
}

TEST_CASE("A writer refuses a calibration that no model could use") {
  for (const Calibration& bad :
       {Calibration{{"kernel_ns", 0}}, {{"warp_speed", 1}}, {{"is_gpu", 1}}}) {
    CheckError(Writer().AddDevice({.name = "gpu", .calibration = bad}),
               StatusCode::kInvalidArgument, bad.begin()->first);
  }
}

TEST_CASE("regtool calibrates a device, and runs bnorm without having timed it") {
  const testing::TempFolder folder;
  const std::string registry = folder / "r.planreg";
  const std::string problem = "bnorm --tag=axb --flags=CHR mb4ic32ih9";
  const std::string kernel = "bnorm_split_axb_t256_c32_v4_u4_p2_k0_s0_f4";
  // One that lacks facts is replaced, whatever its values.
  DeviceInfo device = Value(testing::FindTestDevice()).info;
  device.calibration = {{"kernel_ns", 1e9}};
  Writer writer;
  RequireOk(writer.AddDevice(device));
  RequireOk(writer.Publish(registry));
  testing::RegtoolOutput({"build", "-o", registry, problem, "--calibration-only", "--device",
                          testing::TestDevice(), "--kernel", "bnorm_split_axb:passes=2",
                          "--explore", "0"});
  const Calibration calibration = Value(Registry::Open(registry)).devices()[0].calibration;
  CHECK(calibration.size() == internal::kCalibratedFactCount);
  CHECK(calibration.at("kernel_ns") < 1e9);
  CHECK(testing::RegtoolOutput({"dump", registry, "--show", "calibration"})
            .find("memory_read_gbps") != std::string::npos);
  const std::string explained =
      testing::RegtoolOutput({"query", registry, problem, "--explain", "--param", "passes=2"});
  CHECK(explained.find("bnorm_variance.read") != std::string::npos);
  CHECK(explained.find("share") != std::string::npos);
  const auto run = nlohmann::json::parse(
      testing::RegtoolOutput({"run", registry, problem, "--check", "--json", "--param", "passes=2",
                              "--device", testing::TestDevice()}));
  CHECK(run["kernel"] == kernel);
  CHECK(run["correct"] == true);
}

}  // namespace
}  // namespace planreg::importer
