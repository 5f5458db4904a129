// Adds a partial tile straight into an f32 C that starts as zeros. That saves the scratch memory
// and the finishing kernel, but the order of the additions, and so their rounding, varies between
// runs.

INLINE void AddAtomically(global float* target, float value) {
#if IS_NVIDIA
  __asm__ volatile("red.global.add.f32 [%0], %1;" : : "l"(target), "f"(value) : "memory");
#else
  volatile global uint* bits = (volatile global uint*)target;
  uint expected;
  uint found = 0;
  do {
    expected = found;
    found = atomic_cmpxchg(bits, expected, as_uint(as_float(expected) + value));
  } while (found != expected);
#endif
}

INLINE void AddTileAtomically(const Problem* problem, global float* c, Tile tile,
                              const Sums* sums) {
  const Seat seat = SeatOfThread();
  GPU_UNROLL for (int i = 0; i < THREAD_M; ++i) {
    const int row_start = RowStart(problem, tile.first_row + SeatRow(seat, i));
    GPU_UNROLL for (int j = 0; j < THREAD_N; ++j) {
      const int n = tile.first_column + 4 * seat.n + j / 4 * QUAD_SPACING + j % 4;
      if (row_start == NO_ROW || n >= problem->product.n) continue;
      AddAtomically(c + (row_start + n * problem->product.c_column_stride), sums->at[i][j]);
    }
  }
}
