#include "importer/operations/draw.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>

#include "importer/operations/products.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"
#include "tests/importer/operations/check_support.h"
#include "tests/importer/operations/draw_traits.h"

namespace planreg::importer {
namespace {

constexpr DrawLimits kGpuLimits = {4e10, 6e8};
constexpr DrawLimits kCpuLimits = {3e7, 8e6};

using Features = std::map<std::string, bool>;

Features ConvFeatures(const Problem& problem) {
  const NamedSizes n(problem);
  const int64_t icg = n["ic"] / n["g"], ocg = n["oc"] / n["g"];
  const bool is_pointwise = n["kd"] * n["kh"] * n["kw"] == 1;
  const bool is_unstrided = n["sd"] * n["sh"] * n["sw"] == 1;
  const bool is_depthwise = n["g"] > 1 && icg == 1 && ocg == 1;
  return {{"aligned to 32", icg % 32 == 0 && ocg % 32 == 0},
          {"unaligned", icg % 4 != 0 && icg > 4},
          {"1x1", is_pointwise && is_unstrided && n["pw"] == 0},
          {"unstrided", is_unstrided},
          {"strided", !is_unstrided},
          {"depthwise", is_depthwise},
          {"depthwise 3x3", is_depthwise && n["kd"] == 1 && n["kh"] == 3 && n["kw"] == 3},
          {"groups aligned to 32", n["g"] % 32 == 0},
          {"grouped", n["g"] > 1 && icg > 1},
          {"few channels", n["ic"] <= 4},
          {"dilated", n["dw"] > 0},
          {"1D", n["ih"] == 1 && n["iw"] > 1},
          {"3D", n["id"] > 1}};
}

// The share of draws that has each feature, and each pair of them as "first & second".
template <typename Draw>
std::map<std::string, double> Shares(Draw draw) {
  constexpr int kDraws = 10000;
  std::map<std::string, double> shares;
  for (int i = 0; i < kDraws; ++i) {
    const Features features = draw();
    for (const auto& [first, has_first] : features) {
      shares[first] += has_first ? 1.0 / kDraws : 0;
      for (const auto& [second, has_second] : features) {
        if (has_first && has_second && first != second)
          shares[first + " & " + second] += 1.0 / kDraws;
      }
    }
  }
  return shares;
}

void CheckEveryShareExceeds(double least, const std::map<std::string, double>& shares) {
  for (const auto& [name, share] : shares) {
    INFO(name);
    if (name.find('&') == std::string::npos) CHECK(share > least);
  }
}

Problem AReorder() { return Parsed("reorder --dt=f16 --stag=abcdef --dtag=acdebf 2x5x1x3x3x1"); }

TEST_CASE("realistic draws keep to the limits and spread below them") {
  std::vector<Problem> likes = EveryPass();
  likes.push_back(AReorder());
  internal::Random random(1);
  for (const Problem& like : likes) {
    for (const DrawLimits& limits : {kGpuLimits, kCpuLimits}) {
      INFO(like.ToString() << " under " << limits.max_operations);
      std::vector<double> loads;
      std::set<std::string> distinct;
      for (int i = 0; i < 500; ++i) {
        const Problem problem = DrawRealistic(like, limits, &random);
        REQUIRE(internal::RequirementsOf(problem) == internal::RequirementsOf(like));
        loads.push_back(std::max(problem.OperationCount() / limits.max_operations,
                                 problem.ByteCount() / limits.max_bytes));
        distinct.insert(problem.ToString());
      }
      std::ranges::sort(loads);
      CHECK(loads.back() <= 1);
      CHECK(loads[450] > 0.1);
      CHECK(loads[300] > 0.01);
      CHECK(loads[50] < 0.01);
      CHECK(distinct.size() > 400);
    }
  }
}

TEST_CASE("realistic draws include each kind of convolution") {
  const Problem like = Parsed("conv ic4ih4oc4kh1");
  internal::Random random(2);
  for (const DrawLimits& limits : {kGpuLimits, kCpuLimits}) {
    auto shares = Shares([&] { return ConvFeatures(DrawRealistic(like, limits, &random)); });
    CheckEveryShareExceeds(0.015, shares);
    CHECK(shares["1x1"] > 0.2);
    CHECK(shares["depthwise"] > 0.1);
    CHECK(shares["few channels"] > 0.07);
    CHECK(shares["aligned to 32"] > 0.15);
  }
}

TEST_CASE("ragged convolutions meet common reqs at a useful rate") {
  const Problem like = Parsed("conv ic4ih4oc4kh1");
  internal::Random random(3);
  auto shares = Shares([&] {
    const Problem problem = DrawRagged(like, &random);
    const NamedSizes n(problem);
    Features features = ConvFeatures(problem);
    features["negative padding"] = n["pw"] < 0;
    features["excess padding"] = n["pw"] > (n["kw"] - 1) * (n["dw"] + 1);
    features["unequal strides"] = n["ih"] > 1 && n["sh"] != n["sw"];
    features["multiplier"] = n["g"] > 1 && n["ic"] == n["g"] && n["oc"] > n["g"];
    features["m past 256"] = n["mb"] * n["od"] * n["oh"] * n["ow"] > 256;
    features["n past 256"] = n["oc"] / n["g"] > 256;
    return features;
  });
  CheckEveryShareExceeds(0.01, shares);
  for (const char* pair :
       {"aligned to 32 & 1x1", "aligned to 32 & strided", "aligned to 32 & grouped",
        "aligned to 32 & m past 256", "depthwise 3x3 & unstrided", "depthwise 3x3 & strided",
        "depthwise 3x3 & groups aligned to 32", "few channels & 1x1", "few channels & strided"}) {
    INFO(pair);
    CHECK(shares[pair] > 0.003);
  }
}

TEST_CASE("ragged matmuls broadcast, transpose and pad") {
  const Problem like = Parsed("matmul 4x4:4x4");
  internal::Random random(4);
  CheckEveryShareExceeds(0.02, Shares([&] {
                           const Problem problem = DrawRagged(like, &random);
                           const NamedSizes n(problem);
                           const internal::TensorList tensors = internal::TensorsOf(problem);
                           const internal::TensorInfo& src = *Named(tensors.items, "src");
                           const internal::TensorInfo& wei = *Named(tensors.items, "wei");
                           return Features{
                               {"src broadcast", src.rank > 2 && src.dims[0] < wei.dims[0]},
                               {"wei broadcast", src.rank > 2 && src.dims[0] > wei.dims[0]},
                               {"transposed", problem.traits().wei_layout.ToString() == "ba"},
                               {"padded", src.strides != Extents{}},
                               {"one row", n["m"] == 1},
                               {"past 128 both ways", n["m"] > 128 && n["n"] > 128},
                               {"aligned", n["n"] % 32 == 0 && n["k"] % 32 == 0}};
                         }));
}

TEST_CASE("draws keep the traits, and repeat with the seed") {
  for (const char* text :
       {"conv --dt=f16 --stag=axb --wtag=xba --dtag=aBx16b --attr-post-ops=relu ic4ih4oc4kh1",
        "conv --stag=acdeb --wtag=abcdef --dtag=acdeb g2ic4id4oc4kd1",
        "deconv --dir=BWD_WB --stag=nwc --dtag=nwc ic4iw4oc4kw1", "ip --wtag=ba ic4oc4",
        "matmul --stag=abc --wtag=acb --dtag=abc --bia-dt=f32 2x4x4:2x4x4"}) {
    const Problem like = Parsed(text);
    internal::Random random(5);
    internal::Random again(5);
    for (int i = 0; i < 100; ++i) {
      const auto draw = [&](internal::Random* r) {
        return i % 2 == 0 ? DrawRagged(like, r) : DrawRealistic(like, kGpuLimits, r);
      };
      const Problem problem = draw(&random);
      INFO(text << " gave " << problem.ToString());
      REQUIRE_FALSE(problem.SameKey(like));
      REQUIRE(problem.SameKey(draw(&again)));
      REQUIRE(internal::TraitsExpression(problem) == internal::TraitsExpression(like));
    }
  }
}

TEST_CASE("drawn traits vary within the bucket") {
  internal::Random random(6);
  std::vector<Problem> likes = EveryPass();
  likes.push_back(AReorder());
  for (const Problem& like : likes) {
    INFO(like.ToString());
    std::set<std::string> distinct;
    for (int i = 0; i < 100; ++i) {
      const Problem problem = testing::Value(internal::WithTraits(like, DrawTraits(like, &random)));
      REQUIRE(internal::RequirementsOf(problem) == internal::RequirementsOf(like));
      distinct.insert(problem.ToString());
    }
    CHECK(distinct.size() > 40);
  }
  const Problem bytes = Parsed("matmul --dt=s8 8x8:8x8");
  CheckEveryShareExceeds(0.02, Shares([&] {
                           const Traits t = DrawTraits(bytes, &random);
                           return Features{
                               {"u8", t.src_type == DataType::kU8},
                               {"s32 output", t.dst_type == DataType::kS32},
                               {"bias by row", t.bias_granularity == Granularity::kPerRow},
                               {"six post-ops", t.post_ops.back().kind != PostOpKind::kNone},
                               {"scales", t.wei_scale.granularity == Granularity::kPerChannel},
                               {"zero point", t.src_zero_point.value != 0},
                               {"blocked", t.wei_layout.ToString() == "BA4a8b"}};
                         }));
}

}  // namespace
}  // namespace planreg::importer
