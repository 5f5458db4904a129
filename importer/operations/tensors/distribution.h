// The random values of one tensor.
#pragma once

#include <cstdint>
#include <span>

#include "planreg/traits.h"

namespace planreg::importer {

// A value is `centre` plus a signed offset. Offsets keep away from zero, so that every product
// leaves a mark on its sum.
struct Distribution {
  DataType type = DataType::kF32;
  // Offsets have magnitudes in [amplitude / 2, amplitude), where it is a power of two; or, for
  // integers, from 1 to amplitude.
  float amplitude = 1;
  float centre = 0;    // A zero point. Only integers have one.
  double lean = 0;     // The mean of the sign: 0 is even, 1 always positive.
  double density = 1;  // The share of offsets that are not replaced by zero.

  // The nearest distribution to `wanted_amplitude` and `zero_point` that the type can hold.
  static Distribution Of(DataType type, double wanted_amplitude, double zero_point = 0);

  // Of the offset.
  double Mean() const;
  double MeanSquare() const;

  bool CanShrink() const;
  void Shrink();  // Halves the amplitude.

  void Fill(std::span<float> values, uint64_t seed) const;
};

}  // namespace planreg::importer
