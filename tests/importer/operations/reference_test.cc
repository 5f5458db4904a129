#include "importer/operations/reference.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "importer/operations/compare.h"
#include "importer/operations/draw.h"
#include "importer/operations/products.h"
#include "importer/operations/tensors/rounding.h"
#include "tests/importer/operations/check_support.h"
#include "tests/importer/operations/draw_traits.h"

namespace planreg::importer {
namespace {

using testing::Value;

// Calls term(src, wei, dst), with positions in logical order, for every product of the forward
// pass. The backward passes are made of the same triples.
template <typename Term>
void ForEachConvTerm(const Problem& problem, Term term) {
  const NamedSizes n(problem);
  // The (input, filter, output) positions that meet, over all three axes.
  std::vector<std::array<int64_t, 3>> meetings = {{0, 0, 0}};
  for (const std::string axis : {"d", "h", "w"}) {
    const int64_t in = n["i" + axis], out = n["o" + axis];
    const bool is_ip = problem.operation() == "ip";
    const int64_t taps = is_ip ? in : n["k" + axis];
    const int64_t stride = n["s" + axis], step = n["d" + axis] + 1, padding = n["p" + axis];
    std::vector<std::array<int64_t, 3>> longer;
    for (int64_t i = 0; i < in; ++i) {
      for (int64_t k = 0; k < taps; ++k) {
        for (int64_t o = 0; o < out; ++o) {
          const bool meets = is_ip                           ? i == k
                             : problem.operation() == "conv" ? i == o * stride - padding + k * step
                                                             : o == i * stride - padding + k * step;
          if (!meets) continue;
          for (auto [a, b, c] : meetings) longer.push_back({a * in + i, b * taps + k, c * out + o});
        }
      }
    }
    meetings = longer;
  }
  const int64_t inputs = n["id"] * n["ih"] * n["iw"], outputs = n["od"] * n["oh"] * n["ow"];
  const int64_t taps = problem.operation() == "ip" ? inputs : n["kd"] * n["kh"] * n["kw"];
  const int64_t batch = n["mb"], ic = n["ic"], oc = n["oc"], icg = ic / n["g"], ocg = oc / n["g"];
  for (int64_t mb = 0; mb < batch; ++mb) {
    for (int64_t o = 0; o < oc; ++o) {
      for (int64_t i = 0; i < icg; ++i) {
        for (auto [a, b, c] : meetings) {
          term((mb * ic + o / ocg * icg + i) * inputs + a, (o * icg + i) * taps + b,
               (mb * oc + o) * outputs + c);
        }
      }
    }
  }
}

// The position in a tensor of `dims`, whose sizes of 1 broadcast, of an element of `whole`.
int64_t Broadcast(const std::vector<int64_t>& whole, int64_t position,
                  const std::vector<int64_t>& dims) {
  int64_t result = 0;
  for (int64_t axis = std::ssize(whole) - 1, stride = 1; axis >= 0; stride *= dims[axis--]) {
    if (dims[axis] > 1) result += position % whole[axis] * stride;
    position /= whole[axis];
  }
  return result;
}

std::vector<double> LoopSums(const Problem& problem, const std::vector<HostTensor>& inputs,
                             const HostTensor& output) {
  std::vector<double> sums(ElementCount(output.dims));
  const HostTensor* src = Named(inputs, "src");
  const HostTensor* wei = Named(inputs, "wei");
  const HostTensor* diff_dst = Named(inputs, "diff_dst");
  const double zero_point = problem.traits().src_zero_point.value;
  if (problem.operation() == "matmul") {
    const auto batch = [](const HostTensor& t) {
      return std::vector(t.dims.begin(), t.dims.end() - 2);
    };
    const int64_t m = src->dims.end()[-2], k = src->dims.back(), n = wei->dims.back();
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      const int64_t a = Broadcast(batch(output), at / (m * n), batch(*src)) * m + at / n % m;
      const int64_t b = Broadcast(batch(output), at / (m * n), batch(*wei)) * k * n + at % n;
      for (int64_t i = 0; i < k; ++i) {
        sums[at] += (src->values[a * k + i] - zero_point) * wei->values[b + i * n];
      }
    }
  } else if (output.name == "dst") {
    ForEachConvTerm(problem, [&](int64_t s, int64_t w, int64_t d) {
      sums[d] += (src->values[s] - zero_point) * wei->values[w];
    });
  } else if (output.name == "diff_src") {
    ForEachConvTerm(problem, [&](int64_t s, int64_t w, int64_t d) {
      sums[s] += double{diff_dst->values[d]} * wei->values[w];
    });
  } else if (output.name == "diff_wei") {
    ForEachConvTerm(problem, [&](int64_t s, int64_t w, int64_t d) {
      sums[w] += double{diff_dst->values[d]} * src->values[s];
    });
  } else {
    std::vector<int64_t> channels(diff_dst->dims.size(), 1);
    channels[1] = diff_dst->dims[1];
    for (int64_t d = 0; d < std::ssize(diff_dst->values); ++d) {
      sums[Broadcast(diff_dst->dims, d, channels)] += diff_dst->values[d];
    }
  }
  return sums;
}

double LoopEpilogue(const Problem& problem, const std::vector<HostTensor>& inputs,
                    const std::vector<int64_t>& dims, int64_t at, double x) {
  const auto operand = [&](const std::string& name, Granularity granularity) -> double {
    std::vector<int64_t> varying(dims.size(), 1);
    const size_t channel = problem.operation() == "matmul" ? dims.size() - 1 : 1;
    if (granularity == Granularity::kPerTensor) varying = dims;
    const bool is_matrix = granularity == Granularity::kPerMatrix;
    if (granularity == Granularity::kPerChannel || is_matrix) varying[channel] = dims[channel];
    if (granularity == Granularity::kPerRow || is_matrix) varying[channel - 1] = dims[channel - 1];
    return Named(inputs, name)->values.at(Broadcast(dims, at, varying));
  };
  const auto quantity = [&](const char* name, const auto& q, double absent) -> double {
    if (q.granularity == Granularity::kNone) return absent;
    return q.granularity == Granularity::kCommon ? q.value : operand(name, q.granularity);
  };
  const Traits& t = problem.traits();
  x *= quantity("src_scale", t.src_scale, 1) * quantity("wei_scale", t.wei_scale, 1);
  if (t.bias_type != DataType::kNone) x += operand("bia", t.bias_granularity);
  for (int i = 0; i < kMaxPostOps; ++i) {
    const auto [kind, type, granularity, alpha, beta, scale] = t.post_ops[i];
    using enum PostOpKind;
    if (kind == kSum) x += scale * (operand("dst", Granularity::kPerTensor) - beta);
    if (kind == kAdd) x += operand("post" + std::to_string(i), granularity);
    if (kind == kMul) x *= operand("post" + std::to_string(i), granularity);
    if (kind == kRelu) x = scale * (std::max(x, 0.0) + alpha * std::min(x, 0.0));
    if (kind == kClip) x = scale * std::clamp<double>(x, alpha, beta);
    if (kind == kGeluErf) x *= scale * std::erfc(-x * std::sqrt(0.5)) / 2;
    if (kind == kGeluTanh)
      x *= scale / (1 + std::exp(-1.5957691216 * x - 0.0713548163 * x * x * x));
    if (kind == kSwish) x *= scale * (1 + std::tanh(alpha * x / 2)) / 2;
  }
  return x / quantity("dst_scale", t.dst_scale, 1) +
         quantity("dst_zero_point", t.dst_zero_point, 0);
}

void CheckAgainstLoops(const Problem& problem, uint64_t seed) {
  INFO(problem.ToString());
  const std::vector<HostTensor> inputs = RandomInputs(problem, seed);
  const std::vector<HostTensor> outputs = Value(ReferenceOutputs(problem, inputs));
  const bool has_bias_gradient = problem.traits().direction == Direction::kBackwardWeights &&
                                 problem.traits().bias_type != DataType::kNone;
  REQUIRE(outputs.size() == (has_bias_gradient ? 2 : 1));
  for (const HostTensor& expected : outputs) {
    const std::vector<double> sums = LoopSums(problem, inputs, expected);
    HostTensor actual = expected;
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      const double x = expected.name == "dst"
                           ? LoopEpilogue(problem, inputs, expected.dims, at, sums[at])
                           : sums[at];
      actual.values[at] = RoundToType(actual.type, static_cast<float>(x));
    }
    testing::RequireOk(CompareOutputs(problem, expected, actual));
  }
}

TEST_CASE("the reference agrees with plain loops on ragged problems") {
  internal::Random random(1);
  for (const Problem& like : EveryPass()) {
    for (int i = 0; i < 30; ++i) CheckAgainstLoops(DrawRagged(like, &random), i);
  }
}

TEST_CASE("the reference agrees with plain loops under random traits") {
  internal::Random random(2);
  std::vector<Problem> likes = EveryPass();
  for (const std::string type : {"f16", "u8:s8:u8"}) {
    likes.push_back(Parsed("conv --dir=FWD_I --dt=" + type + " ic4ih4oc4kh1"));
    likes.push_back(Parsed("deconv --dir=FWD_I --dt=" + type + " ic4ih4oc4kh1"));
    likes.push_back(Parsed("matmul --dt=" + type + " 4x4:4x4"));
  }
  for (const Problem& like : likes) {
    for (int i = 0; i < 12; ++i) {
      const Problem shape = DrawRagged(like, &random);
      CheckAgainstLoops(Value(internal::WithTraits(shape, DrawTraits(shape, &random))), i);
    }
  }
}

TEST_CASE("shapes that oneDNN refuses get a reference") {
  const ConvAxis axes[] = {
      {.input = 9, .filter = 3, .padding = -2, .output = 4},
      {.input = 4, .filter = 2, .padding = 7, .output = 17},
      {.input = 20, .filter = 3, .stride = 2, .padding = 1, .output = 3},
      {.input = 3, .filter = 3, .output = 11},
      {.input = 2, .filter = 5, .stride = 3, .padding = 4, .dilation = 3, .output = 2},
      {.input = 3, .filter = 2, .padding = 9, .output = 2},  // Sees nothing but padding.
  };
  for (const ConvAxis& axis : axes) {
    for (const Direction direction :
         {Direction::kForward, Direction::kBackwardData, Direction::kBackwardWeights}) {
      const ConvShape shape = {2, 6, 4, 2, 2, {}, axis, axes[0]};
      CheckAgainstLoops(Value(Problem::Conv(shape, {.direction = direction})), 1);
      CheckAgainstLoops(Value(Problem::Deconv(shape, {.direction = direction})), 1);
    }
  }
}

TEST_CASE("an empty batch has empty outputs and zero gradients") {
  for (const Direction direction : {Direction::kForward, Direction::kBackwardWeights}) {
    const Traits traits = {.direction = direction, .bias_type = DataType::kF32};
    CheckAgainstLoops(Value(Problem::Conv({.batch = 0, .in_channels = 3}, traits)), 1);
  }
}

TEST_CASE("the reference of a reorder is its input, and must be met exactly") {
  const Problem problem = Parsed("reorder --dt=f32 --stag=abcdef --dtag=acdebf 2x5x1x3x3x1");
  const std::vector<HostTensor> inputs = RandomInputs(problem, 1);
  const HostTensor expected = Value(ReferenceOutputs(problem, inputs)).at(0);
  CHECK(expected.values == inputs.at(0).values);
  HostTensor actual = expected;
  testing::RequireOk(CompareOutputs(problem, expected, actual));
  actual.values[7] = std::nextafter(actual.values[7], 2.0f);
  CHECK_FALSE(CompareOutputs(problem, expected, actual).ok());
}

TEST_CASE("the reference refuses inputs that are not the problem's") {
  const Problem problem = Parsed("matmul 3x4:4x5");
  std::vector<HostTensor> inputs = RandomInputs(problem, 1);
  Named(inputs, "wei")->values.pop_back();
  testing::CheckError(ReferenceOutputs(problem, inputs).status(), StatusCode::kInvalidArgument,
                      "wei");
  testing::CheckError(ReferenceOutputs(problem, {}).status(), StatusCode::kInvalidArgument,
                      "missing");
  const Dimension rows[] = {{"rows", 4}};
  testing::CheckError(ReferenceOutputs(Value(Problem::Custom("norm", rows, {})), {}).status(),
                      StatusCode::kUnsupported, "norm");
}

}  // namespace
}  // namespace planreg::importer
