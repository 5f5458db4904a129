// The manifests of the tensor-core families, with no device: what they offer on Hopper, and whether
// the hardware could launch it.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "importer/operations/draw.h"
#include "importer/tuner/manifests/space.h"
#include "lib/problem/normal.h"
#include "planreg/selector.h"
#include "planreg/writer.h"
#include "tests/importer/operations/draw_traits.h"
#include "tests/support/testing.h"

namespace planreg::importer {
namespace {

using testing::RequireOk;
using testing::Value;

const DeviceInfo kCard = {.name = "H100",
                          .vendor = "NVIDIA Corporation",
                          .compute_units = 132,
                          .max_threads = 1024,
                          .max_local_bytes = 227 << 10,
                          .max_buffer_bytes = uint64_t{1} << 36,
                          .compute_capability = 90};

// One problem for each operation and input size.
std::vector<Problem> Likes() {
  std::vector<Problem> likes;
  for (const char* type : {"f16", "s8", "f32 --attr-fpmath=tf32"}) {
    for (const char* text : {"matmul 4x8:8x4", "conv --dir=FWD_I mb2ic8ih6oc8kh3"}) {
      std::string words = text;
      likes.push_back(
          Value(Problem::Parse(words.insert(words.find(' '), fmt::format(" --dt={}", type)))));
    }
  }
  return likes;
}

// Every preset of the families whose name has some ending, and the reorders that their plans may
// need.
class Presets {
 public:
  explicit Presets(std::string_view ending = "_hopper") {
    RequireOk(writer_.AddDevice(kCard));
    for (const FamilyDefinition& family : Value(LoadBuiltInFamilies())) {
      if (family.spec.name.ends_with(ending)) AddPresets(family);
      if (family.spec.name == "reorder_plain") AddReorders(family);
    }
    RequireOk(writer_.Publish(folder_ / "hopper.planreg"));
    selector_ = Value(
        Selector::Create(Value(Registry::Open(folder_ / "hopper.planreg")), {.api = Api::kCuda}));
  }

  const std::set<std::string>& names() const { return names_; }

  std::vector<Plan> PlansFor(const Problem& problem) const {
    std::vector<Candidate> candidates(names_.size());
    candidates.resize(selector_->Select(problem, candidates, {.scope = Scope::kEnumerated}).count);
    std::vector<Plan> plans(candidates.size());
    for (size_t i = 0; i < plans.size(); ++i) {
      RequireOk(selector_->Resolve(problem, candidates[i], &plans[i]));
    }
    return plans;
  }

 private:
  void AddPresets(const FamilyDefinition& family) {
    Value(writer_.AddFamily(family.spec));
    std::vector<Problem> likes = Likes();
    for (const std::string direction : {"BWD_D", "BWD_W"}) {
      likes.push_back(Value(Problem::Parse("conv --dt=f16 --dir=" + direction + " ic8ih6oc8kh3")));
    }
    likes.push_back(Value(Problem::Parse("reorder --dt=f16 --stag=abx --dtag=axb 2x3x1x4x5x1")));
    for (const ParameterValues& values : Value(Enumerate(family.presets))) {
      bool is_legal = false;
      for (const Problem& like : likes) {
        if (!family.Serves(like)) continue;
        const auto name = writer_.AddDescriptor(kCard.name, like, family.spec.name, values);
        if (name.ok()) names_.insert(*name);
        is_legal |= name.ok();
      }
      REQUIRE((is_legal || family.spec.api != Api::kCuda));  // The others rely on constraints.
    }
  }

  void AddReorders(const FamilyDefinition& family) {
    Value(writer_.AddFamily(family.spec));
    for (const DataType type : {DataType::kF32, DataType::kF16, DataType::kS8}) {
      const Problem copy = Value(internal::ReorderProblem({2, 3, 1, 4, 5, 1}, type, Layout::Plain(),
                                                          Layout::ChannelsLast()));
      const std::string name = Value(writer_.AddDescriptor(kCard.name, copy, family.spec.name,
                                                           Value(Enumerate(family.presets))[0]));
      RequireOk(writer_.AddTiming(kCard.name, name, copy, {.time_ns = 1000, .is_exact = false}));
    }
  }

  testing::TempFolder folder_;
  Writer writer_;
  std::set<std::string> names_;
  std::optional<Selector> selector_;
};

// The rules of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col that resolving does not apply.
bool CanEncode(const TensorMap& map) {
  const auto fits_a_byte = [](int32_t corner) { return corner >= -128 && corner <= 127; };
  const int line_bytes = static_cast<int>(map.box[0]) * map.element_bytes;
  return line_bytes % 16 == 0 && (map.swizzle_bytes == 0 || line_bytes == map.swizzle_bytes) &&
         std::ranges::all_of(map.lower_corner, fits_a_byte) &&
         std::ranges::all_of(map.upper_corner, fits_a_byte);
}

void CheckLaunch(const Plan& plan) {
  constexpr size_t kUnitSharedBytes = 228 << 10;
  constexpr size_t kReservedSharedBytes = 1 << 10;
  INFO(plan.kernel());
  const auto step = std::ranges::find(plan.steps(), Api::kCuda, &PlanStep::api);
  REQUIRE(step != plan.steps().end());
  const auto stated = std::ranges::find(step->defines, "RESIDENT_BLOCKS", &Parameter::name);
  const auto resident = static_cast<size_t>(stated == step->defines.end() ? 1 : stated->value);
  CHECK(resident * (step->shared_bytes + kReservedSharedBytes) <= kUnitSharedBytes);
  CHECK(step->global[0] / step->local[0] <= INT32_MAX);
  CHECK(std::ranges::all_of(step->tensor_maps, CanEncode));
}

TEST_CASE("Every plan that a Hopper family offers resolves to a legal launch") {
  const Presets presets;
  std::set<std::string> offered;
  const auto check = [&](const Problem& problem) {
    INFO(problem.ToString());
    for (const Plan& plan : presets.PlansFor(problem)) {
      CheckLaunch(plan);
      offered.emplace(plan.kernel());
    }
  };
  internal::Random random(1);
  for (const Problem& like : Likes()) {
    for (int draw = 0; draw < 1000; ++draw) {
      const Problem varied = Value(internal::WithTraits(like, DrawTraits(like, &random)));
      check(draw % 4 > 0 ? DrawRagged(varied, &random)
                         : DrawRealistic(varied, {1e13, 1e11}, &random));
    }
  }
  for (const char* rarely_drawn : {"kh5", "kh5sh2", "kh7", "kh7sh2"})
    check(Value(Problem::Parse(fmt::format("conv --dt=f16 g40ic40ih30oc40{}", rarely_drawn))));
  CHECK(offered == presets.names());
}

TEST_CASE("The Hopper families serve problems up to the hardware's limits, and none beyond") {
  const Presets presets;
  const std::string conv = "conv --dir=FWD_I --dt=f16 ";
  const std::string matmul = "matmul --dt=f16 ";
  const std::pair<std::string, std::string> served_and_not[] = {
      {matmul + "--wtag=ba 1024x768:768x50257", matmul + "--strides=:1x780: 1024x772:772x50257"},
      {matmul + "--dtag=ba 64x64:64x255", matmul + "--strides=::1x72 64x64:64x256"},
      {matmul + "--strides=72x1:: 64x67:67x64", matmul + "--strides=68x1:: 64x64:64x64"},
      {matmul + "1x1x64x64:2x3x64x64", matmul + "2x1x64x64:2x3x64x64"},
      {matmul + "17408x2048:2048x128000", matmul + "2147483647x8:8x8"},
      {"matmul --attr-fpmath=tf32 --wtag=ab 64x64:64x64", "matmul 64x64:64x64"},
      {"matmul --dt=u8:s8:s8 --attr-zero-points=dst:common:3 64x64:64x64",
       "matmul --dt=u8:s8:s8 --attr-zero-points=src:common:3 64x64:64x64"},
      {conv + "mb44ic128ih640oc128kh3ph1", conv + "mb1ic128id8oc128kd3pd1"},
      {conv + "ic8ih32oc3kh3", conv + "ic4ih32oc8kh3"},
      {conv + "ic9ih32oc8kh3", conv + "g2ic18ih32oc8kh3"},
      {conv + "g2ic64ih8oc64kh3", conv + "g2ic48ih8oc64kh3"},
      {conv + "g8ic8ih9oc8kh7ph3", conv + "g12ic12ih9oc12kh7ph3"},
      {conv + "ic8ih64oc8kh3sh8", conv + "ic8ih64oc8kh3sh9"},
      {conv + "ic8iw500oc8kw129", conv + "ic8iw500oc8kw130"},
      {conv + "ic8iw500ow500oc8kw256pw128", conv + "ic8iw500ow500oc8kw257pw128"},
      {conv + "ic8iw500ow500oc8kw200pw128", conv + "ic8iw500ow500oc8kw200pw129"},
      {conv + "ic8ih8oc8kh3ph2", conv + "ic8ih8oc8kh3ph3"},
      {conv + "ic8ih8oc8kh3ph0", conv + "ic8ih8oc8kh3ph(-1)"},
  };
  for (const auto& [served, refused] : served_and_not) {
    INFO(served);
    const std::vector<Plan> plans = presets.PlansFor(Value(Problem::Parse(served)));
    CHECK(!plans.empty());
    for (const Plan& plan : plans) CheckLaunch(plan);
    CHECK(presets.PlansFor(Value(Problem::Parse(refused))).empty());
  }
}

TEST_CASE("Huge tensors, odd sizes and large filters get tensor cores, in every direction") {
  const Presets older("_mma");
  const Presets hopper;
  const auto check = [&](const std::string& text, bool needs_hopper) {
    INFO(text);
    const Problem problem = Value(Problem::Parse(text));
    CHECK(!older.PlansFor(problem).empty());
    if (needs_hopper) CHECK(!hopper.PlansFor(problem).empty());
  };
  check("matmul --dt=bf16 --wtag=ba 17408x2048:2048x128000", true);
  check("matmul --dt=f16 --wtag=ba 1024x768:768x50257", true);
  check("matmul --dt=f16 --wtag=abc 768x197x197:768x197x64", true);
  check("matmul --dt=f16 --wtag=acb --attr-post-ops=add:f16:6 768x197x64:768x64x197", true);
  check("matmul --dt=s8 --stag=ba --dtag=ba 333x555:555x777", true);
  for (const std::string direction : {"FWD_I", "BWD_D", "BWD_W"}) {
    const std::string conv = "conv --dt=f16 --stag=axb --dtag=axb --dir=" + direction + " ";
    for (const char* shape : {"mb44ic128ih640oc128kh3ph1", "mb32ic256ih80oc255kh1",
                              "mb24ic512ih50oc48kh46", "mb4ic128ih512oc3kh3ph1"}) {
      check(conv + shape, direction == "FWD_I");
    }
    check(conv + "mb2ic35id9oc17kd3", false);
  }
}

TEST_CASE("On Hopper, maps read tensors of odd rows from padded copies") {
  struct Expected {
    std::string problem;
    std::array<uint64_t, 2> source, weights;  // The first two strides, in bytes.
  };
  const Presets presets;
  const std::string conv = "conv --dir=FWD_I --dt=f16 --stag=axb --wtag=abx --dtag=axb ";
  const std::string matmul = "matmul --dt=f16 --dtag=abc ";
  const Expected cases[] = {
      {conv + "mb2ic35ih10oc24kh3", {96, 960}, {96, 864}},
      {conv + "mb2ic35iw100oc24kw1", {96, 9600}, {96, 96}},
      {matmul + "--stag=abc --wtag=acb 3x50x35:3x35x24", {96, 4800}, {96, 2304}},
      {matmul + "--stag=acb --wtag=abc 3x50x40:3x40x23", {80, 4000}, {80, 1840}},
  };
  for (const auto& [problem, source, weights] : cases) {
    INFO(problem);
    const std::vector<Plan> plans = presets.PlansFor(Value(Problem::Parse(problem)));
    REQUIRE(plans[0].steps().size() == 3);
    const std::span<const TensorMap> maps = plans[0].steps()[2].tensor_maps;
    CHECK(std::ranges::equal(std::span(maps[0].strides_bytes).first(2), source));
    CHECK(std::ranges::equal(std::span(maps[2].strides_bytes).first(2), weights));
  }
}

TEST_CASE("One program pads rows of every length") {
  const Presets presets("reorder_pad");
  std::set<std::string> programs;
  for (const char* copy :
       {"axb --dtag=axB16b 32x13x1x56x56x1", "axb --dtag=axB16b 32x131x1x56x56x1",
        "abcdef --dtag=abcdeF16f 1x1x1x1x4096x4097"}) {
    const std::vector<Plan> plans =
        presets.PlansFor(Value(Problem::Parse(std::string("reorder --dt=f16 --stag=") + copy)));
    const auto pad = std::ranges::find(plans, "reorder_pad_r1", &Plan::kernel);
    REQUIRE(pad != plans.end());
    programs.insert(pad->steps()[0].BuildOptions());
  }
  CHECK(programs.size() == 1);
}

TEST_CASE("Channels first on Hopper, a 1x1 layer needs no reorder, and others only the source's") {
  const Presets presets;
  const std::pair<std::string, size_t> cases[] = {
      {"--dir=FWD_B --wtag=abx mb32ic256ih56oc64kh1", 1},
      {"mb32ic256ih56oc64kh1", 1},
      {"mb32ic256ih56oc64kh3ph1", 2},
      {"mb32ic256ih7oc64kh1", 2}};
  for (const auto& [layer, steps] : cases) {
    INFO(layer);
    const std::vector<Plan> plans =
        presets.PlansFor(Value(Problem::Parse("conv --dt=f16 --stag=abx --dtag=abx " + layer)));
    REQUIRE(!plans.empty());
    const auto count_steps = [](const Plan& plan) { return plan.steps().size(); };
    CHECK(count_steps(*std::ranges::min_element(plans, {}, count_steps)) == steps);
  }
}

}  // namespace
}  // namespace planreg::importer
