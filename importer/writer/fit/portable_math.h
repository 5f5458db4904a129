#pragma once

#include <cmath>

namespace planreg::internal {

// The C library's exp and log differ between machines in their last bits, which a fit would
// amplify. These use only operations that IEEE 754 defines exactly. With n = 2^order, they are
// (1 + x/n)^n and its inverse.

inline double PortableExp(double x, int order = 20) {
  double power = 1 + x / static_cast<double>(1 << order);
  for (int i = 0; i < order; ++i) power *= power;
  return power;
}

inline double PortableLog(double x, int order = 20) {
  for (int i = 0; i < order; ++i) x = std::sqrt(x);
  return (x - 1) * static_cast<double>(1 << order);
}

}  // namespace planreg::internal
