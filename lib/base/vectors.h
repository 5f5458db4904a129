// Vectors of eight lanes, which the compiler splits where the processor's are narrower. They are
// passed by reference, because passing one by value depends on the instruction set.
#pragma once

#include <cstdint>
#include <cstring>

namespace planreg::internal {

using EightFloats = float __attribute__((vector_size(32)));
using EightIntegers = int32_t __attribute__((vector_size(32)));
using EightUnsigned = uint32_t __attribute__((vector_size(32)));

template <typename Vector, typename Number>
[[gnu::always_inline]] inline void LoadVector(Vector& to, const Number* from) {
  std::memcpy(&to, from, sizeof to);
}

template <typename Vector, typename Number>
[[gnu::always_inline]] inline void StoreVector(Number* to, const Vector& from) {
  std::memcpy(to, &from, sizeof from);
}

[[gnu::always_inline]] inline void Gather(EightFloats& to, const float* from, const uint32_t* at) {
  to = EightFloats{from[at[0]], from[at[1]], from[at[2]], from[at[3]],
                   from[at[4]], from[at[5]], from[at[6]], from[at[7]]};
}

// Lanes 0 to 7 are those of `a`, and 8 to 15 those of `b`.
template <int... kLanes, typename Vector>
[[gnu::always_inline]] inline void Shuffle(Vector& to, const Vector& a, const Vector& b) {
#if defined(__clang__)
  to = __builtin_shufflevector(a, b, kLanes...);
#else
  to = __builtin_shuffle(a, b, EightIntegers{kLanes...});
#endif
}

}  // namespace planreg::internal
