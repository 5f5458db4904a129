// Hot loops are compiled twice on x86-64, and the AVX2 copy is chosen at run time. Both copies give
// the same bits.
#pragma once

#if defined(__x86_64__)
#define PLANREG_AVX2 [[gnu::target("avx2")]]
#else
#define PLANREG_AVX2
#endif

namespace planreg::internal {

inline bool HasAvx2() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

}  // namespace planreg::internal
