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

// Each codec names the bits of an element, their poison, and the conversions to and from float.
struct F32Codec {
  using Bits = uint32_t;
  static constexpr Bits kPoison = 0x7fdbdbdb;
  static Bits Encode(float value) { return std::bit_cast<Bits>(value); }
  static float Decode(Bits bits) { return std::bit_cast<float>(bits); }
};

template <auto kEncode, auto kDecode>
struct HalfCodec {
  using Bits = uint16_t;
  static constexpr Bits kPoison = 0x7fdb;
  static Bits Encode(float value) { return kEncode(value); }
  static float Decode(Bits bits) { return kDecode(bits); }
};

template <typename Integer>
struct IntegerCodec {
  using Bits = Integer;
  static constexpr Bits kPoison = std::numeric_limits<Integer>::max() - 4;
  static Bits Encode(float value) { return FloatToInteger<Integer>(value); }
  static float Decode(Bits bits) { return static_cast<float>(bits); }
};

// Returns false, without calling `use`, for a type that has no codec.
template <typename Use>
bool WithCodec(DataType type, Use use) {
  if (type == DataType::kF32) {
    use(F32Codec());
  } else if (type == DataType::kF16) {
    use(HalfCodec<FloatToF16, F16ToFloat>());
  } else if (type == DataType::kBf16) {
    use(HalfCodec<FloatToBf16, Bf16ToFloat>());
  } else if (type == DataType::kS8) {
    use(IntegerCodec<int8_t>());
  } else if (type == DataType::kU8) {
    use(IntegerCodec<uint8_t>());
  } else if (type == DataType::kS32) {
    use(IntegerCodec<int32_t>());
  } else {
    return false;
  }
  return true;
}

// The value that comes back from a store and a load.
inline float RoundToType(DataType type, float value) {
  WithCodec(type, [&]<typename Codec>(Codec) { value = Codec::Decode(Codec::Encode(value)); });
  return value;
}

}  // namespace planreg::importer
