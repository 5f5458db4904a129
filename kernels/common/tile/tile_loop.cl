// The main loop: a work-group sums a range of steps for one tile of C, in registers.
//
// A thread's THREAD_M by THREAD_N sums are 4 by 4 blocks spread evenly over the tile, so that
// neighbouring threads read neighbouring quads of local memory.

#define THREADS_M (TILE_M / THREAD_M)
#define THREADS_N (TILE_N / THREAD_N)
#define QUADS_M (THREAD_M / 4)
#define QUADS_N (THREAD_N / 4)
#define QUAD_SPACING (4 * THREADS_N)  // Columns from one of a thread's quads to the next.

#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)
#if !IS_GPU
#define UNROLL_LINES NO_UNROLL
#elif UNROLL_K == 0
#define UNROLL_LINES UNROLL
#else
#define UNROLL_LINES UNROLL_BY(UNROLL_K)
#endif

// A thread's place among the THREADS_M by THREADS_N.
typedef struct {
  int m, n;
} Seat;

// A warp is at most 8 threads wide, and four successive threads form a square. NVIDIA's local
// memory serves 16-byte reads at twice the rate when such neighbours share addresses in pairs.
INLINE Seat SeatOfThread(void) {
  const uint side = THREADS_N > 1 ? 2 : 1;
  const uint warp_n = THREADS_N < 8 ? THREADS_N : 8;
  const uint warp_m = 32 / warp_n;
  const uint lane = ThreadIndex() % 32;
  const uint warp = ThreadIndex() / 32;
  const uint square = lane / (side * side);
  Seat seat;
  seat.m =
      warp / (THREADS_N / warp_n) * warp_m + square / (warp_n / side) * side + lane / side % side;
  seat.n = warp % (THREADS_N / warp_n) * warp_n + square % (warp_n / side) * side + lane % side;
  return seat;
}

// The tile's row for a thread's row `i`.
INLINE int SeatRow(Seat seat, int i) { return (i / 4 * THREADS_M + seat.m) * 4 + i % 4; }

typedef struct {
  Sum at[THREAD_M][THREAD_N];
} Sums;

// Quad `j` of row `i`. Adding zero frees the sums from lying in the aligned registers of a 16-byte
// store, where NVIDIA's compiler would put each in the same bank as its element of B.
INLINE Sum4 QuadOf(const Sums* sums, int i, int j) {
  const Sum* first = &sums->at[i][4 * j];
  return (Sum4)(first[0], first[1], first[2], first[3]) + (Sum)0;
}

// A thread's operands at one k.
typedef struct {
  Sum a[THREAD_M];
  Sum b[THREAD_N];
} Fragment;

INLINE void Unpack(Sum4 quad, Sum* values) {
  values[0] = quad.x;
  values[1] = quad.y;
  values[2] = quad.z;
  values[3] = quad.w;
}

// Offsets that vary are in bytes, and constant ones in quads. Kept apart so, the constants become
// part of the instructions that read and write.
INLINE local Sum4* AtByte(local Sum4* buffers, int bytes) {
  return (local Sum4*)((local char*)buffers + bytes);
}

INLINE void ReadFragment(local Sum4* buffers, int buffer_start, Seat seat, int k,
                         Fragment* fragment) {
  local const Sum4* a = AtByte(buffers, buffer_start + seat.m * (int)sizeof(Sum4));
  local const Sum4* b = AtByte(buffers, buffer_start + seat.n * (int)sizeof(Sum4));
  UNROLL for (int i = 0; i < QUADS_M; ++i) {
    Unpack(a[LineStart(OperandA(), k) + i * THREADS_M], &fragment->a[4 * i]);
  }
  UNROLL for (int j = 0; j < QUADS_N; ++j) {
    Unpack(b[LineStart(OperandB(), k) + j * THREADS_N], &fragment->b[4 * j]);
  }
}

// Alternate rows run backwards, so that every product shares a factor with the one before and reads
// two registers, not three.
INLINE void MultiplyFragment(const Fragment* fragment, Sums* sums) {
  UNROLL for (int i = 0; i < THREAD_M; ++i) {
    UNROLL for (int turn = 0; turn < THREAD_N; ++turn) {
      const int j = i % 2 == 0 ? turn : THREAD_N - 1 - turn;
      sums->at[i][j] = MULTIPLY_ADD(fragment->a[i], fragment->b[j], sums->at[i][j]);
    }
  }
}

INLINE int StepCount(const Problem* problem) {
  return ((uint)problem->product.k + TILE_K - 1) / TILE_K;
}

// Sums `steps` steps from `first_step` on; there may be none. `buffers` holds 2 * BUFFER_QUADS, and
// may still be being read on return.
//
// Three levels overlap: while one k is multiplied, the next is read from one local buffer, and a
// step PREFETCH ahead is on its way from global memory to the other.
INLINE void SumSteps(const Problem* problem, global const void* a, global const void* b,
                     int a_zero_point, Tile tile, int first_step, int steps, local Sum4* buffers,
                     Sums* sums) {
  UNROLL for (int i = 0; i < THREAD_M; ++i) {
    UNROLL for (int j = 0; j < THREAD_N; ++j) sums->at[i][j] = 0;
  }
  Sources sources;
  LocateSources(problem, tile.first_row, tile.first_column, &sources);

  // Steps are aligned with the end of the reduction. That makes the first the ragged one, and
  // leaves the loop no test of k.
  int k = problem->product.k - (StepCount(problem) - first_step) * TILE_K;
  Staged staged[PREFETCH];
  UNROLL for (int slot = 0; slot < PREFETCH; ++slot, k += TILE_K) {
    Fetch(problem, a, b, &sources, k, true, &staged[slot]);
  }
  Deposit(&staged[0], a_zero_point, buffers);
  if (steps > PREFETCH) Fetch(problem, a, b, &sources, k, false, &staged[0]);
  barrier(CLK_LOCAL_MEM_FENCE);

  const Seat seat = SeatOfThread();
  int current = 0;
  Fragment fragment, next;
  ReadFragment(buffers, current, seat, 0, &fragment);
  NO_UNROLL for (; steps > 0; steps -= PREFETCH) {
    UNROLL for (int slot = 0; slot < PREFETCH; ++slot) {
      const bool has_step = slot == 0 || slot < steps;
      if (has_step) {
        UNROLL_LINES for (int line = 1; line < TILE_K; ++line) {
          ReadFragment(buffers, current, seat, line, &next);
          MultiplyFragment(&fragment, sums);
          fragment = next;
        }
      }
      // After the last step this passes stale values along, which is cheaper than a branch.
      Staged* arrived = &staged[(slot + 1) % PREFETCH];
      current = BUFFER_QUADS * (int)sizeof(Sum4) - current;
      Deposit(arrived, a_zero_point, AtByte(buffers, current));
      barrier(CLK_LOCAL_MEM_FENCE);
      ReadFragment(buffers, current, seat, 0, &next);
      // At the top of the loop, the compiler would be free to delay these loads until their use.
      k += TILE_K;
      if (steps - slot > PREFETCH + 1) Fetch(problem, a, b, &sources, k, false, arrived);
      if (has_step) MultiplyFragment(&fragment, sums);
      fragment = next;
    }
  }
}
