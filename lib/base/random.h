#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace planreg::internal {

// Seeded draws that are the same with every standard library, which its distributions are not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // In [0, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool Chance(double probability) { return Uniform() < probability; }

  // Both ends are included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  int64_t LogUniform(int64_t low, int64_t high) {
    const double ratio = static_cast<double>(high + 1) / static_cast<double>(low);
    return std::min(high, static_cast<int64_t>(low * std::pow(ratio, Uniform())));
  }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace planreg::internal
