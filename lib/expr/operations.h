// What each opcode computes. Every evaluator uses these definitions.
//
// All values are doubles, and NaN is the invalid value. The bodies have no branches that a compiler
// cannot turn into selects, so that loops over them vectorise.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "schema/expression_generated.h"

namespace planreg::internal {

using schema::Opcode;

inline constexpr double kInvalid = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kIntegerLimit = 0x1p53;

// Whether a condition is valid and not zero.
inline bool Holds(double condition) { return std::abs(condition) > 0; }

// How many of a node's operands are nodes.
constexpr int Arity(Opcode op) {
  if (op <= Opcode::IsLayout) return 0;
  if (op <= Opcode::DivMagic) return 1;
  return op <= Opcode::Require ? 2 : 3;
}

[[gnu::always_inline]] inline double Exact(double integer) {
  return std::abs(integer) < kIntegerLimit ? integer : kInvalid;
}

[[gnu::always_inline]] inline double Truth(bool holds, double a, double b) {
  const double truth = holds ? 1.0 : 0.0;
  return std::isunordered(a, b) ? kInvalid : truth;
}

inline double CeilLog2(double divisor) {
  if (!(divisor >= 1 && divisor < kIntegerLimit)) return kInvalid;
  return static_cast<double>(std::bit_width(static_cast<uint64_t>(divisor) - 1));
}

inline double DivMagic(double divisor) {
  if (!(divisor >= 1 && divisor <= 0x1p31)) return kInvalid;
  const auto d = static_cast<uint64_t>(divisor);
  const uint64_t magic = (((uint64_t{1} << std::bit_width(d - 1)) - d) << 32) / d + 1;
  return static_cast<double>(magic);
}

template <Opcode kOp>
[[gnu::always_inline]] inline double Apply(double a, [[maybe_unused]] double b,
                                           [[maybe_unused]] double c) {
  using enum Opcode;
  if constexpr (kOp == Floor) return Exact(std::floor(a));
  if constexpr (kOp == Ceil) return Exact(std::ceil(a));
  if constexpr (kOp == Abs) return std::abs(a);
  if constexpr (kOp == Sqrt) return std::sqrt(a);
  if constexpr (kOp == Log2) return a > 0 ? std::log2(a) : kInvalid;
  if constexpr (kOp == Opcode::CeilLog2) return internal::CeilLog2(a);
  if constexpr (kOp == Opcode::DivMagic) return internal::DivMagic(a);
  if constexpr (kOp == Add) return a + b;
  if constexpr (kOp == Subtract) return a - b;
  if constexpr (kOp == Multiply) return a * b;
  if constexpr (kOp == Divide) return a / (b == 0 ? kInvalid : b);
  if constexpr (kOp == AddIntegers) return Exact(a + b);
  if constexpr (kOp == SubtractIntegers) return Exact(a - b);
  if constexpr (kOp == MultiplyIntegers) return Exact(a * b);
  // Below 2^53 a rounded quotient never crosses an integer, so these are exact.
  if constexpr (kOp == FloorDivide) return Exact(std::floor(a / b));
  if constexpr (kOp == CeilDivide) return Exact(std::ceil(a / b));
  if constexpr (kOp == Remainder) return a - Exact(std::floor(a / b) * b);
  if constexpr (kOp == Min) return std::isnan(a) ? a : (a < b ? a : b);
  if constexpr (kOp == Max) return std::isnan(a) ? a : (a > b ? a : b);
  if constexpr (kOp == Pow) return std::isunordered(a, b) ? kInvalid : std::pow(a, b);
  if constexpr (kOp == Less) return Truth(a < b, a, b);
  if constexpr (kOp == LessOrEqual) return Truth(a <= b, a, b);
  if constexpr (kOp == Equal) return Truth(a == b, a, b);
  if constexpr (kOp == NotEqual) return Truth(a != b, a, b);
  // The compiler gives these two only 0, 1 and invalid operands.
  if constexpr (kOp == And) return a == 1 ? b : a;
  if constexpr (kOp == Or) return a == 0 ? b : a;
  if constexpr (kOp == Require) return std::abs(a) > 0 ? b : kInvalid;
  if constexpr (kOp == Select) return std::isnan(a) ? a : (a != 0 ? b : c);
  if constexpr (kOp == MultiplyAdd) return a * b + c;
}

// Expands `CASE` for every opcode that Apply defines.
// clang-format off
#define PLANREG_EACH_OPERATION(CASE) \
  CASE(Floor) CASE(Ceil) CASE(Abs) CASE(Sqrt) CASE(Log2) CASE(CeilLog2) CASE(DivMagic) CASE(Add) \
  CASE(Subtract) CASE(Multiply) CASE(Divide) CASE(AddIntegers) CASE(SubtractIntegers) \
  CASE(MultiplyIntegers) CASE(FloorDivide) CASE(CeilDivide) CASE(Remainder) CASE(Min) CASE(Max) \
  CASE(Pow) CASE(Less) CASE(LessOrEqual) CASE(Equal) CASE(NotEqual) CASE(And) CASE(Or) \
  CASE(Require) CASE(Select) CASE(MultiplyAdd)
// clang-format on

[[gnu::always_inline]] inline double Apply(Opcode op, double a, double b, double c) {
  switch (op) {
#define PLANREG_SCALAR_CASE(name) \
  case Opcode::name:              \
    return Apply<Opcode::name>(a, b, c);
    PLANREG_EACH_OPERATION(PLANREG_SCALAR_CASE)
#undef PLANREG_SCALAR_CASE
    default:
      return kInvalid;
  }
}

double Interpolate(const schema::CurveT& curve, double x);

}  // namespace planreg::internal
