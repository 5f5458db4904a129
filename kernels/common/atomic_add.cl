// Adds to a float in global memory, for which OpenCL C 1.2 has no function. It follows types.cl.

INLINE void AddAtomically(global float* total, float value) {
#if NVIDIA_VERSION
  __asm__ volatile("red.global.add.f32 [%0], %1;" ::"l"(total), "f"(value) : "memory");
#else
  uint seen = 0;
  for (uint expected = 1; seen != expected;) {
    expected = seen;
    seen =
        atomic_cmpxchg((volatile global uint*)total, expected, as_uint(as_float(expected) + value));
  }
#endif
}
