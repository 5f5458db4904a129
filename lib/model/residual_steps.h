// The steps before and after the residual's network; residual.fbs defines them.
#pragma once

#include <limits>

#include "lib/base/vectors.h"
#include "lib/model/residual.h"

namespace planreg::internal {

// NaN becomes `high`.
[[gnu::always_inline]] inline void ClampLanes(EightFloats& x, float low, float high) {
  x = x < high ? x : high;
  x = x > low ? x : low;
}

[[gnu::always_inline]] inline void ScaleResidualInput(EightFloats& x,
                                                      const schema::ResidualInput& input) {
  ClampLanes(x, input.low(), input.high());
  x += input.offset();
  x = __builtin_convertvector(reinterpret_cast<EightIntegers>(x), EightFloats);
  x = (x - input.centre()) * input.scale();
}

// The network's output may change a time by a factor of about 4, either way.
[[gnu::always_inline]] inline void CorrectTimes(EightFloats& times_ns, const EightFloats& output) {
  constexpr float kLargestCorrection = 1.4f;
  EightFloats factor = output;
  ClampLanes(factor, -kLargestCorrection, kLargestCorrection);
  factor = 1.0f + factor * (1.0f / 16);
  for (int squaring = 0; squaring < 4; ++squaring) factor *= factor;
  times_ns *= factor;
  ClampLanes(times_ns, std::numeric_limits<float>::min(), std::numeric_limits<float>::max());
}

}  // namespace planreg::internal
