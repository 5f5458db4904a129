// A thread stores runs of 16 bytes. The source's rows are not aligned, so it loads single elements.

typedef union {
  uint4 bits;
  Element lanes[LANES];
} Run;

INLINE int RunOfThread(int i) {
  return ((int)get_group_id(0) * THREAD_RUNS + i) * THREADS + (int)get_local_id(0);
}

kernel WORK_GROUP(THREADS, 1, 1) void reorder_pad(global const Element* restrict src,
                                                  global uint4* restrict dst, int columns, int runs,
                                                  int row_runs, uint row_runs_magic,
                                                  int row_runs_shift) {
  Run loaded[THREAD_RUNS];
  UNROLL for (int i = 0; i < THREAD_RUNS; ++i) {
    const int run = min(RunOfThread(i), runs - 1);
    const int row = FastDivide(run, row_runs_magic, row_runs_shift);
    const long column = (long)(run - row * row_runs) * LANES;
    const int left = columns - column;
    global const Element* first = src + (long)row * columns + column;
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      loaded[i].lanes[lane] = lane < left ? first[lane] : 0;
    }
  }
  UNROLL for (int i = 0; i < THREAD_RUNS; ++i) {
    if (RunOfThread(i) < runs) dst[RunOfThread(i)] = loaded[i].bits;
  }
}
