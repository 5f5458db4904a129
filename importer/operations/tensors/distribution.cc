#include "importer/operations/tensors/distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "importer/operations/tensors/rounding.h"

namespace planreg::importer {
namespace {

// Values between these are normal numbers in f16.
constexpr double kLeastFloatAmplitude = 0x1p-12;
constexpr double kGreatestFloatAmplitude = 0x1p12;

// SplitMix64, which is several times as fast as internal::Random.
constexpr uint64_t kCounterStep = 0x9e3779b97f4a7c15;
uint64_t ScrambleCounter(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Integers of one sign and one magnitude would all be equal, and hide a wrong index.
void KeepVaried(Distribution* range) {
  if (IsInteger(range->type) && range->amplitude == 1 && std::abs(range->lean) == 1) {
    range->density = 0.5;
  }
}

}  // namespace

Distribution Distribution::Of(DataType type, double wanted_amplitude, double zero_point) {
  if (!IsInteger(type)) {
    const double limited =
        std::clamp(wanted_amplitude, kLeastFloatAmplitude, kGreatestFloatAmplitude);
    return {.type = type, .amplitude = std::ldexp(1.0f, std::ilogb(limited))};
  }
  const float centre = RoundToType(type, static_cast<float>(zero_point));
  const float above = RoundToType(type, centre + 0x1p20f) - centre;
  const float below = centre - RoundToType(type, centre - 0x1p20f);
  // A zero point near one end of the range leaves room on the other side only.
  const bool is_one_sided = std::min(above, below) < 16;
  const double room = is_one_sided ? std::max(above, below) : std::min(above, below);
  const double roomier_side = above > below ? 1 : -1;
  Distribution integers = {
      .type = type,
      .amplitude = static_cast<float>(std::floor(std::clamp(wanted_amplitude, 1.0, room))),
      .centre = centre,
      .lean = is_one_sided ? roomier_side : 0};
  KeepVaried(&integers);
  return integers;
}

double Distribution::Mean() const {
  return density * lean * (IsInteger(type) ? (amplitude + 1.0) / 2 : 0.75 * amplitude);
}

double Distribution::MeanSquare() const {
  const double a = amplitude;
  return density * (IsInteger(type) ? (a + 1) * (2 * a + 1) / 6 : 7 * a * a / 12);
}

bool Distribution::CanShrink() const {
  return amplitude > (IsInteger(type) ? 1 : kLeastFloatAmplitude);
}

void Distribution::Shrink() {
  amplitude = IsInteger(type) ? std::floor(amplitude / 2) : amplitude / 2;
  KeepVaried(this);
}

// Of each 64 random bits, 23 give the magnitude, 21 the sign and 20 decide on a zero.
void Distribution::Fill(std::span<float> values, uint64_t seed) const {
  const auto positive_below = static_cast<uint32_t>((1 + lean) / 2 * 0x1p21);
  const auto kept_below = static_cast<uint32_t>(density * 0x1p20);
  const auto fill = [=, zero = centre](auto magnitude_of) {
    uint64_t counter = ScrambleCounter(seed);
    for (float& value : values) {
      const uint64_t bits = ScrambleCounter(counter += kCounterStep);
      const uint32_t sign = uint32_t{((bits >> 23) & 0x1fffff) >= positive_below} << 31;
      const uint32_t offset = std::bit_cast<uint32_t>(magnitude_of(bits & 0x7fffff)) | sign;
      value = zero + std::bit_cast<float>(offset & -uint32_t{(bits >> 44) < kept_below});
    }
  };
  if (IsInteger(type)) {
    const auto count = static_cast<int64_t>(amplitude);
    fill([=](int64_t fraction) { return static_cast<float>(1 + ((fraction * count) >> 23)); });
  } else {
    const auto exponent = std::bit_cast<uint32_t>(amplitude / 2);
    const uint32_t held = ~0U << (24 - SignificandBits(type));
    fill([=](uint32_t fraction) { return std::bit_cast<float>(exponent | (fraction & held)); });
  }
}

}  // namespace planreg::importer
