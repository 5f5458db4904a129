// The main loop, in two forms. Both take a step in four quarters, each one instruction deep, and
// have one barrier a step.

#define QUARTERS 4

// From an operand's x to x + shift, a multiple of 16 that shares no bit with x, in some quarter.
INLINE uint ShiftOffset(Operand operand, uint offset, uint shift, uint quarter) {
  if (operand.along_k) return (offset ^ quarter * 32) + shift * LINE_BYTES;
  const uint within = shift % TILE_K;
  return (offset ^ within * ELEMENT_BYTES) +
         (shift - within + quarter * INSTRUCTION_K) * LINE_BYTES;
}

#if WARPGROUPS

// With OVERLAP, a step's products still run while the next step's start, and so hold their stage.
// Either way, copies are issued while some products run.
#define STEPS_AHEAD (STAGES - 1 - OVERLAP)

INLINE void SumSteps(const Problem* problem, Memory memory, Seat seat, int steps, Feed* feed,
                     Sums* sums) {
  NO_UNROLL for (int i = 0; i < STEPS_AHEAD; ++i) CopyStep(problem, memory, seat, feed);
  const uint a_first = OperandA().start + seat.warp_m / 4 * 64 * LINE_BYTES;
  const uint b_first = OperandB().start + seat.warp_n * WARP_N * LINE_BYTES;
  uint stage = FirstStage(seat);
  UNROLL for (int i = 0; i < BLOCKS_M; ++i) PinSums(sums->of[i]);
  NO_UNROLL for (int step = 0; step < steps; ++step) {
    AWAIT_COPIES(STEPS_AHEAD - 1);
    PublishStores();
    barrier(CLK_LOCAL_MEM_FENCE);
    if (OVERLAP) CopyStep(problem, memory, seat, feed);
    BeginProducts();
    GPU_UNROLL for (int quarter = 0; quarter < QUARTERS; ++quarter) {
      GPU_UNROLL for (int i = 0; i < BLOCKS_M; ++i) {
        WarpgroupMultiply(memory,
                          stage + a_first + ShiftOffset(OperandA(), 0, i * WARPS_M * 16, quarter),
                          stage + b_first + ShiftOffset(OperandB(), 0, 0, quarter), sums->of[i]);
      }
    }
    CommitProducts();
    if (!OVERLAP) CopyStep(problem, memory, seat, feed);
    stage = NextStage(seat, stage);
    AWAIT_PRODUCTS(OVERLAP);
  }
  AWAIT_PRODUCTS(0);
  UNROLL for (int i = 0; i < BLOCKS_M; ++i) PinSums(sums->of[i]);
}

#else

// A quarter of a step in registers. Each entry is 16 rows or columns, as four matrices.
typedef struct {
  uint4 a[BLOCKS_M];
  uint4 b[BLOCKS_N / 2];
} Fragments;

// Which half of the 16 rows or columns, and of the quarter, each of the four matrices holds.
INLINE uint HalfOfX(Operand operand, uint matrix) { return operand.is_a ? matrix % 2 : matrix / 2; }
INLINE uint HalfOfK(Operand operand, uint matrix) { return operand.is_a ? matrix / 2 : matrix % 2; }

// What a lane reads for the first quarter of the fragment that starts at x.
INLINE uint FragmentOffset(Operand operand, uint lane, uint x) {
  const uint half_x = HalfOfX(operand, lane / 8);
  const uint half_k = HalfOfK(operand, lane / 8);
  if (operand.along_k) return ChunkOffset(operand, x + 8 * half_x + lane % 8, half_k);
  const uint panel = x / TILE_K * TILE_K;
  const uint chunk = x % TILE_K / CHUNK_ELEMENTS;
  if (ELEMENT_BYTES == 2)
    return ChunkOffset(operand, panel + 8 * half_k + lane % 8, chunk + half_x);
  if (ELEMENT_BYTES == 1) {
    const uint k = 16 * half_x + lane % 8 / 2 * 4 + 2 * half_k + lane % 2;
    return ChunkOffset(operand, panel + k, chunk);
  }
  return ChunkOffset(operand, panel + lane % 4, chunk + lane / 16) + lane / 4 % 4 * 4;
}

INLINE uint4 LoadFragment(Memory memory, Operand operand, uint stage, uint offset) {
  if (operand.along_k | (ELEMENT_BYTES == 2)) {
    return LoadMatrices(memory, stage + offset, !operand.along_k);
  }
  // Only 16-bit elements can be transposed as they are loaded. Bytes come as two columns by two k
  // in a word, and are sorted into a block of the even columns and one of the odd.
  if (ELEMENT_BYTES == 1) {
    const uint4 pairs = LoadMatrices(memory, stage + offset, true);
    return (uint4)(PickBytes(pairs.xy, 0x6420), PickBytes(pairs.zw, 0x6420),
                   PickBytes(pairs.xy, 0x7531), PickBytes(pairs.zw, 0x7531));
  }
  uint words[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    const uint at = (offset ^ HalfOfX(operand, i) * 32) + HalfOfK(operand, i) * 4 * LINE_BYTES;
    words[i] = *(local const uint*)(memory.bytes + stage + at);
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

INLINE void LoadFragments(Memory memory, Seat seat, uint stage, int quarter, Fragments* fragments) {
  const uint a_first = FragmentOffset(OperandA(), seat.lane, seat.warp_m * 16);
  const uint b_first = FragmentOffset(OperandB(), seat.lane, seat.warp_n * WARP_N);
  GPU_UNROLL for (int i = 0; i < BLOCKS_M; ++i) {
    fragments->a[i] = LoadFragment(memory, OperandA(), stage,
                                   ShiftOffset(OperandA(), a_first, i * WARPS_M * 16, quarter));
  }
  GPU_UNROLL for (int j = 0; j < BLOCKS_N / 2; ++j) {
    fragments->b[j] =
        LoadFragment(memory, OperandB(), stage, ShiftOffset(OperandB(), b_first, j * 16, quarter));
  }
}

INLINE void MultiplyFragments(Memory memory, const Fragments* fragments, Sums* sums) {
  GPU_UNROLL for (int j = 0; j < BLOCKS_N; ++j) {
    const uint2 b = j % 2 ? fragments->b[j / 2].hi : fragments->b[j / 2].lo;
    GPU_UNROLL for (int i = 0; i < BLOCKS_M; ++i) {
      WarpMultiply(memory, fragments->a[i], b, &sums->of[i][4 * j]);
    }
  }
}

// Fragments are loaded a quarter ahead, so a stage is free to refill before its last products.
INLINE void SumSteps(const Problem* problem, Memory memory, Seat seat, int steps, Feed* feed,
                     Sums* sums) {
  NO_UNROLL for (int i = 0; i < STAGES; ++i) CopyStep(problem, memory, seat, feed);
  AWAIT_COPIES(STAGES - 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  uint stage = FirstStage(seat);
  Fragments fragments[2];
  LoadFragments(memory, seat, stage, 0, &fragments[0]);
  NO_UNROLL for (int step = 0; step < steps; ++step) {
    GPU_UNROLL for (int quarter = 0; quarter < QUARTERS - 1; ++quarter) {
      LoadFragments(memory, seat, stage, quarter + 1, &fragments[1 - quarter % 2]);
      MultiplyFragments(memory, &fragments[quarter % 2], sums);
    }
    AWAIT_COPIES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    stage = NextStage(seat, stage);
    LoadFragments(memory, seat, stage, 0, &fragments[0]);
    MultiplyFragments(memory, &fragments[1], sums);
    CopyStep(problem, memory, seat, feed);
  }
}

#endif
