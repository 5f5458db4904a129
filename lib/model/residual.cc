#include "lib/model/residual.h"

#include <algorithm>
#include <cmath>

#include "lib/base/error.h"
#include "lib/model/residual_steps.h"

namespace planreg::internal {
namespace {

static_assert(FLATBUFFERS_LITTLEENDIAN, "weights are read in place");

constexpr size_t kMaxResidualUnits = 1024;

// Runs the network with one candidate in each lane of a vector.
void ComputeOutput(const schema::Residual& residual, const float values[][kShortlist],
                   size_t value_count, EightFloats& output) {
  const size_t unit_count = residual.hidden_biases()->size();
  const float* biases = residual.hidden_biases()->data();
  const float* hidden_weights = residual.hidden_weights()->data();
  const float* output_weights = residual.output_weights()->data();
  output = EightFloats{} + residual.output_bias();
  for (size_t first = 0; first < unit_count; first += kResidualUnitBlock) {
    EightFloats sums[kResidualUnitBlock];
#pragma GCC unroll 8
    for (size_t unit = 0; unit < kResidualUnitBlock; ++unit)
      sums[unit] = biases[first + unit] - EightFloats{};
    for (size_t i = 0; i < value_count; ++i) {
      const float* weights = hidden_weights + i * unit_count + first;
      EightFloats x;
      LoadVector(x, values[i]);
#pragma GCC unroll 8
      for (size_t unit = 0; unit < kResidualUnitBlock; ++unit) sums[unit] += x * weights[unit];
    }
#pragma GCC unroll 8
    for (size_t unit = 0; unit < kResidualUnitBlock; ++unit)
      output += (sums[unit] > 0.0f ? sums[unit] : 0.0f) * output_weights[first + unit];
  }
}

bool AreFiniteWeights(const flatbuffers::Vector<float>& weights) {
  return std::all_of(weights.begin(), weights.end(), [](float x) { return std::isfinite(x); });
}

bool IsValidResidualInput(const schema::ResidualInput& input, size_t feature_count) {
  for (float x : {input.low(), input.high(), input.offset(), input.centre(), input.scale()})
    if (!std::isfinite(x)) return false;
  if (input.source() != kLinearTimeSource && input.source() >= feature_count) return false;
  return input.divisor() == kNoDivisor ||
         (input.divisor() < feature_count && input.quotient() < feature_count);
}

}  // namespace

Status ValidateResidual(const schema::Residual& residual, size_t feature_count,
                        size_t kernel_count) {
  const size_t value_count = size_t{residual.inputs()->size()} + residual.code_size();
  const size_t unit_count = residual.hidden_biases()->size();
  if (value_count > kMaxResidualInputs || unit_count > kMaxResidualUnits ||
      unit_count % kResidualUnitBlock != 0 || residual.output_weights()->size() != unit_count ||
      residual.hidden_weights()->size() != value_count * unit_count) {
    return Error(StatusCode::kDamaged, "the residual's layers have impossible sizes");
  }
  if (kernel_count == 0 || residual.kernel_codes()->size() != kernel_count * residual.code_size()) {
    return Error(StatusCode::kDamaged, "the residual does not match its {} kernels", kernel_count);
  }
  for (const schema::ResidualInput* input : *residual.inputs()) {
    if (!IsValidResidualInput(*input, feature_count))
      return Error(StatusCode::kDamaged, "the residual has an invalid input");
  }
  if (!AreFiniteWeights(*residual.kernel_codes()) || !AreFiniteWeights(*residual.hidden_biases()) ||
      !AreFiniteWeights(*residual.hidden_weights()) ||
      !AreFiniteWeights(*residual.output_weights()) || !std::isfinite(residual.output_bias())) {
    return Error(StatusCode::kDamaged, "the residual has a weight that is not finite");
  }
  return {};
}

void ApplyResidual(const schema::Residual& residual, const float features[][kShortlist],
                   const uint32_t kernels[kShortlist], int count, float times_ns[kShortlist]) {
  alignas(EightFloats) float values[kMaxResidualInputs][kShortlist];
  const size_t input_count = residual.inputs()->size();
  const auto* inputs = reinterpret_cast<const schema::ResidualInput*>(residual.inputs()->Data());
  ComputeResidualInputs({inputs, input_count}, features, times_ns, values);

  const size_t code_size = residual.code_size();
  const float* codes = residual.kernel_codes()->data();
  for (int lane = 0; lane < kShortlist; ++lane) {
    const float* code = codes + (lane < count ? kernels[lane] * code_size : 0);
    for (size_t i = 0; i < code_size; ++i) values[input_count + i][lane] = code[i];
  }

  EightFloats output, times;
  ComputeOutput(residual, values, input_count + code_size, output);
  LoadVector(times, times_ns);
  CorrectTimes(times, output);
  for (int lane = 0; lane < count; ++lane) times_ns[lane] = times[lane];
}

void ComputeResidualInputs(std::span<const schema::ResidualInput> inputs,
                           const float features[][kShortlist], const float times_ns[kShortlist],
                           float values[][kShortlist]) {
  for (const schema::ResidualInput& input : inputs) {
    EightFloats x;
    LoadVector(x, input.source() == kLinearTimeSource ? times_ns : features[input.source()]);
    if (input.divisor() != kNoDivisor) {
      EightFloats divisor, quotient;
      LoadVector(divisor, features[input.divisor()]);
      LoadVector(quotient, features[input.quotient()]);
      x /= divisor * quotient;
    }
    ScaleResidualInput(x, input);
    StoreVector(*values++, x);
  }
}

}  // namespace planreg::internal
