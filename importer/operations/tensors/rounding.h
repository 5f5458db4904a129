// Conversions from and to the storage types, rounding as kernels do: to the nearest even value,
// with integers saturating.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "planreg/traits.h"

namespace planreg::importer {

inline bool IsInteger(DataType type) {
  return type == DataType::kS8 || type == DataType::kU8 || type == DataType::kS32;
}

// Including the hidden bit. Any other type is treated as f32.
inline int SignificandBits(DataType type) {
  return type == DataType::kF16 ? 11 : type == DataType::kBf16 ? 8 : 24;
}

inline uint16_t FloatToBf16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

inline float Bf16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t FloatToF16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const float magnitude = std::abs(value);
  if (!(magnitude < 65520.0f)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  // Floats just above 0.5 are spaced like the subnormals of f16, so the addition does the rounding.
  if (magnitude < 0x1p-14f) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5f) & 0x7ff);
  const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - ((127 - 15) << 23);
  return sign | ((bits + 0xfff + ((bits >> 13) & 1)) >> 13);
}

inline float F16ToFloat(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t rest = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | rest);
  return std::bit_cast<float>(sign | rest) * 0x1p112f;  // Corrects the exponent's bias.
}

// A NaN becomes 0.
template <typename Integer>
Integer FloatToInteger(float value) {
  constexpr double kDropsFraction = 0x1.8p52;
  const double limited = std::clamp<double>(value, std::numeric_limits<Integer>::min(),
                                            std::numeric_limits<Integer>::max());
  return std::isnan(value) ? 0 : static_cast<Integer>(limited + kDropsFraction - kDropsFraction);
}

// The value that comes back from a store and a load.
inline float RoundToType(DataType type, float value) {
  switch (type) {
    case DataType::kF16:
      return F16ToFloat(FloatToF16(value));
    case DataType::kBf16:
      return Bf16ToFloat(FloatToBf16(value));
    case DataType::kS8:
      return FloatToInteger<int8_t>(value);
    case DataType::kU8:
      return FloatToInteger<uint8_t>(value);
    case DataType::kS32:
      return static_cast<float>(FloatToInteger<int32_t>(value));
    default:
      return value;
  }
}

}  // namespace planreg::importer
