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

// `Vectorised<Body>::Run` calls the right copy of `Body`, which must be always inlined.
template <auto kBody>
struct Vectorised;

template <typename Return, typename... Args, Return (*kBody)(Args...)>
struct Vectorised<kBody> {
  PLANREG_AVX2 static Return WithAvx2(Args... args) { return kBody(args...); }
  [[gnu::always_inline]] static Return Run(Args... args) {
    return HasAvx2() ? WithAvx2(args...) : kBody(args...);
  }
};

}  // namespace planreg::internal
