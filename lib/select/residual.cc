#include "lib/select/residual.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "lib/base/error.h"

namespace planreg::internal {
namespace {

static_assert(FLATBUFFERS_LITTLEENDIAN, "weights are read in place");

// The network may change a time by a factor of about 4, either way.
constexpr float kLargestCorrection = 1.4f;
constexpr size_t kMaxResidualUnits = 1024;

struct FourLanes {
  using Floats = float __attribute__((vector_size(16)));
  using Integers = int32_t __attribute__((vector_size(16)));
};

// Runs the network with one candidate in each lane of a vector. Lanes never meet, so the width
// cannot change a result. Everything is inlined, to be compiled for the caller's instruction set.
template <typename Lanes>
class ResidualNetwork {
 public:
  using Row = float[kShortlist];

  [[gnu::always_inline]] static void ComputeInputs(std::span<const schema::ResidualInput> inputs,
                                                   const Row* features, const Row times_ns,
                                                   Row* values) {
    for (const schema::ResidualInput& input : inputs) {
      const float* source =
          input.source() == kLinearTimeSource ? times_ns : features[input.source()];
      for (int lane = 0; lane < kShortlist; lane += kWidth) {
        Floats x;
        Load(x, source + lane);
        if (input.divisor() != kNoDivisor) {
          Floats divisor, quotient;
          Load(divisor, features[input.divisor()] + lane);
          Load(quotient, features[input.quotient()] + lane);
          x /= divisor * quotient;
        }
        Clamp(x, input.low(), input.high());
        x += input.offset();
        x = __builtin_convertvector(reinterpret_cast<typename Lanes::Integers>(x), Floats);
        x = (x - input.centre()) * input.scale();
        std::memcpy(*values + lane, &x, sizeof x);
      }
      ++values;
    }
  }

  [[gnu::always_inline]] static void Apply(const schema::Residual& residual, const Row* features,
                                           const uint32_t* kernels, int count, Row times_ns) {
    alignas(Floats) Row values[kMaxResidualInputs];
    const size_t input_count = residual.inputs()->size();
    const auto* inputs = reinterpret_cast<const schema::ResidualInput*>(residual.inputs()->Data());
    ComputeInputs({inputs, input_count}, features, times_ns, values);

    const size_t code_size = residual.code_size();
    const float* codes = residual.kernel_codes()->data();
    for (int lane = 0; lane < kShortlist; ++lane) {
      const float* code = codes + (lane < count ? kernels[lane] * code_size : 0);
      for (size_t i = 0; i < code_size; ++i) values[input_count + i][lane] = code[i];
    }

    for (int lane = 0; lane < count; lane += kWidth) {
      Floats output, time_ns;
      ComputeOutput(residual, values, input_count + code_size, lane, output);
      Clamp(output, -kLargestCorrection, kLargestCorrection);
      Floats factor = 1.0f + output * (1.0f / 16);
      for (int squaring = 0; squaring < 4; ++squaring) factor *= factor;
      Load(time_ns, times_ns + lane);
      time_ns *= factor;
      Clamp(time_ns, std::numeric_limits<float>::min(), std::numeric_limits<float>::max());
      for (int i = 0; i < kWidth && lane + i < count; ++i) times_ns[lane + i] = time_ns[i];
    }
  }

 private:
  using Floats = typename Lanes::Floats;
  static constexpr int kWidth = sizeof(Floats) / sizeof(float);

  // Vectors go by reference, because passing a wide one by value depends on the instruction set.
  [[gnu::always_inline]] static void Load(Floats& x, const float* from) {
    std::memcpy(&x, from, sizeof x);
  }

  // NaN becomes `high`.
  [[gnu::always_inline]] static void Clamp(Floats& x, float low, float high) {
    x = x < high ? x : high;
    x = x > low ? x : low;
  }

  [[gnu::always_inline]] static void ComputeOutput(const schema::Residual& residual,
                                                   const Row* values, size_t value_count, int lane,
                                                   Floats& output) {
    const size_t unit_count = residual.hidden_biases()->size();
    const float* biases = residual.hidden_biases()->data();
    const float* hidden_weights = residual.hidden_weights()->data();
    const float* output_weights = residual.output_weights()->data();
    output = Floats{} + residual.output_bias();
    for (size_t first = 0; first < unit_count; first += kResidualUnitBlock) {
      Floats sums[kResidualUnitBlock];
#pragma GCC unroll 8
      for (size_t unit = 0; unit < kResidualUnitBlock; ++unit)
        sums[unit] = biases[first + unit] - Floats{};
      for (size_t i = 0; i < value_count; ++i) {
        const float* weights = hidden_weights + i * unit_count + first;
        Floats x;
        Load(x, values[i] + lane);
#pragma GCC unroll 8
        for (size_t unit = 0; unit < kResidualUnitBlock; ++unit) sums[unit] += x * weights[unit];
      }
#pragma GCC unroll 8
      for (size_t unit = 0; unit < kResidualUnitBlock; ++unit)
        output += (sums[unit] > 0.0f ? sums[unit] : 0.0f) * output_weights[first + unit];
    }
  }
};

#if defined(__x86_64__)
struct EightLanes {
  using Floats = float __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));
};

[[gnu::target("avx2")]] void ApplyResidualWithAvx2(const schema::Residual& residual,
                                                   const float features[][kShortlist],
                                                   const uint32_t* kernels, int count,
                                                   float* times_ns) {
  ResidualNetwork<EightLanes>::Apply(residual, features, kernels, count, times_ns);
}
#endif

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
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    ApplyResidualWithAvx2(residual, features, kernels, count, times_ns);
    return;
  }
#endif
  ApplyResidualPortably(residual, features, kernels, count, times_ns);
}

void ApplyResidualPortably(const schema::Residual& residual, const float features[][kShortlist],
                           const uint32_t kernels[kShortlist], int count,
                           float times_ns[kShortlist]) {
  ResidualNetwork<FourLanes>::Apply(residual, features, kernels, count, times_ns);
}

void ComputeResidualInputs(std::span<const schema::ResidualInput> inputs,
                           const float features[][kShortlist], const float times_ns[kShortlist],
                           float values[][kShortlist]) {
  ResidualNetwork<FourLanes>::ComputeInputs(inputs, features, times_ns, values);
}

}  // namespace planreg::internal
