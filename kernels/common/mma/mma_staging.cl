// How operands get from global to local memory, and how they lie there.
//
// A stage holds one step of A and then of B, as lines of 128 bytes in eight chunks. An operand that
// is contiguous along k has a line for each row or column x. Any other is cut into panels one line
// wide, each with a line for every k. Chunks are permuted within their line, so that the same chunk
// of eight lines covers all banks.

#define ELEMENT_BYTES TYPE_SIZE(A_TYPE)
#define LINE_BYTES 128
#define CHUNK_ELEMENTS (16 / ELEMENT_BYTES)
#define STAGE_BYTES ((TILE_M + TILE_N) * LINE_BYTES)
#define SLICE_THREADS (32 * WARPS_M * WARPS_N)
#define LINES_A_COPY (SLICE_THREADS / 8)
#define A_COPIES (TILE_M / LINES_A_COPY)
#define B_COPIES (TILE_N / LINES_A_COPY)

// A warp has every WARPS_M-th block of 16 rows, and WARP_N adjacent columns.
#define BLOCKS_M (TILE_M / WARPS_M / 16)
#define BLOCKS_N (WARP_N / 8)

// In block (i, j), lane l has rows l / 4 and l / 4 + 8 of columns 2 * (l % 4) and the next.
typedef struct {
  Sum of[BLOCKS_M][4 * BLOCKS_N];
} Sums;

// A work-group is SLICES teams. Each sums its share of every step, in stages of its own.
typedef struct {
  uint slice;
  uint thread;  // In the slice.
  uint lane;
  uint warp_m, warp_n;
} Seat;

INLINE Seat SeatOf(uint slice, uint thread) {
  const Seat seat = {slice, thread, thread % 32, thread / 32 % WARPS_M,
                     WARPS_N == 1 ? 0 : thread / 32 / WARPS_M};
  return seat;
}

INLINE Seat SeatOfThread(void) {
  const uint thread = get_local_id(0);
  return SeatOf(SLICES == 1 ? 0 : thread / SLICE_THREADS, thread % SLICE_THREADS);
}

INLINE uint FirstStage(Seat seat) { return seat.slice * STAGES * STAGE_BYTES; }

INLINE uint NextStage(Seat seat, uint stage) {
  return stage == FirstStage(seat) + (STAGES - 1) * STAGE_BYTES ? FirstStage(seat)
                                                                : stage + STAGE_BYTES;
}

typedef struct {
  bool is_a;
  bool along_k;
  uint start;  // In a stage.
} Operand;

INLINE Operand OperandA(void) {
  const Operand a = {true, A_ALONG_K, 0};
  return a;
}

INLINE Operand OperandB(void) {
  const Operand b = {false, B_ALONG_K, TILE_M * LINE_BYTES};
  return b;
}

INLINE uint ChunkOffset(Operand operand, uint line, uint chunk) {
  uint swizzle = line % 8;
  // These panels are read as four lines by two chunks, and as every other pair of lines.
  if (!operand.along_k & (ELEMENT_BYTES == 4)) swizzle = line % 4 * 2;
  if (!operand.along_k & (ELEMENT_BYTES == 1)) swizzle = line / 4 % 4 * 2 + line % 2;
  return operand.start + line * LINE_BYTES + (chunk ^ swizzle) * 16;
}

// The column of B that a line holds. This order leaves each lane RUN adjacent columns of C.
INLINE uint ColumnOfLine(uint line) {
  const uint within = line % (4 * RUN);
  return line - within + within % 8 / 2 * RUN + within / 8 * 2 + within % 2;
}

// Where in the tile a thread's copies start.
INLINE uint CopiedX(Operand operand, Seat seat, int copy) {
  const uint line = seat.thread / 8 + copy * LINES_A_COPY;
  if (operand.along_k) return operand.is_a ? line : ColumnOfLine(line);
  return copy * LINES_A_COPY / TILE_K * TILE_K + seat.thread % 8 * CHUNK_ELEMENTS;
}

INLINE uint CopiedK(Operand operand, Seat seat, int copy) {
  return operand.along_k ? seat.thread % 8 * CHUNK_ELEMENTS
                         : seat.thread / 8 + copy * LINES_A_COPY % TILE_K;
}

INLINE uint CopyOffset(Operand operand, Seat seat, int copy) {
  const uint lines = copy * LINES_A_COPY;
  const uint within = lines % (ELEMENT_BYTES == 1 ? 16 : 8);  // The swizzle's period.
  return ChunkOffset(operand, seat.thread / 8 + within, seat.thread % 8) +
         (lines - within) * LINE_BYTES;
}

// Where VECTOR_A or VECTOR_B is 1, that operand's chunks are gathered element by element.
#define ROWS_IN_CHUNK (A_ALONG_K ? 1 : CHUNK_ELEMENTS / VECTOR_A)
#if ELEMENT_BYTES == 4
typedef uint Bits;
#elif ELEMENT_BYTES == 2
typedef ushort Bits;
#else
typedef uchar Bits;
#endif

// Where a tile starts, and how much of C lies from there on.
typedef struct {
  int first_row, first_column;
  int rows, columns;
} Patch;

// A thread's part in copying a tile's operands, step by step. Lines beyond the matrix keep what
// they held, which only reaches sums that are not stored. Repeating the last row instead would
// queue many loads at one line of the cache.
typedef struct {
  global const uchar* a;
  global const uchar* b;
  bool masks_a;  // Write 1 in place of each element of A that is not padding.
  Patch patch;
  Point rows[A_COPIES][ROWS_IN_CHUNK];
  Reach columns[B_COPIES];
  int k;  // Where the slice's share of the next step starts.
  int steps_left;
  uint stage;  // The next to fill.
} Feed;

INLINE void StartFeed(const Problem* problem, global const void* a, global const void* b,
                      Patch patch, int first_step, int steps, bool masks_a, Seat seat, Feed* feed) {
  const Product* product = &problem->product;
  feed->a = a;
  feed->b = b;
  feed->masks_a = masks_a;
  feed->patch = patch;
  UNROLL for (int i = 0; i < A_COPIES; ++i) {
    UNROLL for (int j = 0; j < ROWS_IN_CHUNK; ++j) {
      feed->rows[i][j] = RowOfA(problem, patch.first_row + CopiedX(OperandA(), seat, i) + j);
      feed->rows[i][j].offset += product->a_start;
    }
  }
  UNROLL for (int i = 0; i < B_COPIES; ++i) {
    const Reach n = patch.first_column + CopiedX(OperandB(), seat, i);
    feed->columns[i] = product->b_start + n * product->b_column_stride;
  }
  feed->k = (first_step * SLICES + seat.slice) * TILE_K;
  feed->steps_left = steps;
  feed->stage = FirstStage(seat);
}

// Finds an element in one of this thread's chunks of A. False if it is padding or beyond k.
INLINE bool FindInA(const Problem* problem, Seat seat, const Feed* feed, int copy, int element,
                    Reach* at) {
  const int k = feed->k + CopiedK(OperandA(), seat, copy) + (A_ALONG_K ? element : 0);
  const Point point = AddPoints(feed->rows[copy][element % ROWS_IN_CHUNK],
                                DepthOfA(problem, ReductionIndex(problem, k)));
  *at = point.offset;
  return (k < problem->product.k) & IsInsideA(problem, point);
}

INLINE void Insert(uint bits, int element, uint* words) {
  words[element * ELEMENT_BYTES / 4] |= bits << (element * ELEMENT_BYTES % 4 * 8);
}

INLINE uint4 GatherA(const Problem* problem, Seat seat, const Feed* feed, int copy) {
  uint words[4] = {0};
  GPU_UNROLL for (int i = 0; i < CHUNK_ELEMENTS; ++i) {
    const int row = CopiedX(OperandA(), seat, copy) + i % ROWS_IN_CHUNK;
    Reach at;
    uint bits =
        FindInA(problem, seat, feed, copy, i - i % VECTOR_A, &at) & (row < feed->patch.rows);
    if (bits && !feed->masks_a) bits = ((global const Bits*)feed->a)[at];
    Insert(bits, i, words);
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

INLINE bool GathersA(const Feed* feed) { return feed->masks_a | (VECTOR_A == 1); }

INLINE void CopyA(const Problem* problem, Memory memory, Seat seat, const Feed* feed, int copy) {
  const uint offset = feed->stage + CopyOffset(OperandA(), seat, copy);
  if (GathersA(feed)) {
    *(local uint4*)(memory.bytes + offset) = GatherA(problem, seat, feed, copy);
  } else {
    const bool is_wanted = (int)CopiedX(OperandA(), seat, copy) < feed->patch.rows;
    Reach at;
    const bool exists = FindInA(problem, seat, feed, copy, 0, &at);
    CopyAsync(memory, offset, feed->a + (ulong)at * ELEMENT_BYTES, is_wanted, exists);
  }
}

#if SHIFTS_A
// The first `count` bytes of a chunk.
INLINE uint4 MaskOfBytes(int count) {
  uint words[4];
  UNROLL for (int i = 0; i < 4; ++i) words[i] = (1UL << 8 * clamp(count - 4 * i, 0, 4)) - 1;
  return (uint4)(words[0], words[1], words[2], words[3]);
}

#define WORD_ELEMENTS (4 / ELEMENT_BYTES)

// For a matrix whose rows are contiguous, but not aligned: five aligned words take the place of a
// gather, except where they could pass the matrix's end.
INLINE void CopyShiftedA(const Problem* problem, Memory memory, Seat seat, const Feed* feed) {
  const Product* product = &problem->product;
  const int k = feed->k + CopiedK(OperandA(), seat, 0);
  const Reach end = product->a_start + RowOfA(problem, product->m - 1).offset + product->k;
  const uint4 mask = MaskOfBytes(min(product->k - k, CHUNK_ELEMENTS) * ELEMENT_BYTES);
  uint words[A_COPIES][5];
  bool nears_end = false;
  GPU_UNROLL for (int i = 0; i < A_COPIES; ++i) {
    const Reach at = feed->rows[i][0].offset + k;
    const bool exists = (k < product->k) & ((int)CopiedX(OperandA(), seat, i) < feed->patch.rows);
    const bool has_room = end - at >= 5 * WORD_ELEMENTS;
    global const uint* aligned = (global const uint*)feed->a + (ulong)at / WORD_ELEMENTS;
    UNROLL for (int j = 0; j < 5; ++j) words[i][j] = (exists & has_room) ? aligned[j] : 0;
    nears_end |= exists & !has_room;
  }
  local uchar* stage = memory.bytes + feed->stage;
  GPU_UNROLL for (int i = 0; i < A_COPIES; ++i) {
    const uint skipped = (uint)(feed->rows[i][0].offset + k) % WORD_ELEMENTS * ELEMENT_BYTES * 8;
    uint* own = words[i];
    UNROLL for (int j = 0; j < 4; ++j) own[j] = upsample(own[j + 1], own[j]) >> skipped;
    *(local uint4*)(stage + CopyOffset(OperandA(), seat, i)) =
        (uint4)(own[0], own[1], own[2], own[3]) & mask;
  }
  if (!nears_end) return;
  GPU_UNROLL for (int i = 0; i < A_COPIES; ++i) {
    *(local uint4*)(stage + CopyOffset(OperandA(), seat, i)) = GatherA(problem, seat, feed, i);
  }
}
#endif

INLINE uint4 GatherB(const Problem* problem, Seat seat, const Feed* feed, int copy) {
  uint words[4] = {0};
  GPU_UNROLL for (int i = 0; i < CHUNK_ELEMENTS; ++i) {
    const int across = B_ALONG_K ? 0 : i;
    const int column = CopiedX(OperandB(), seat, copy) + across;
    const int k = feed->k + CopiedK(OperandB(), seat, copy) + i - across;
    const Reach at = feed->columns[copy] + (Reach)across * problem->product.b_column_stride +
                     DepthOfB(problem, ReductionIndex(problem, k));
    const bool exists = (column < feed->patch.columns) & (k < problem->product.k);
    Insert(exists ? ((global const Bits*)feed->b)[at] : 0, i, words);
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

INLINE void CopyB(const Problem* problem, Memory memory, Seat seat, const Feed* feed, int copy) {
  const uint offset = feed->stage + CopyOffset(OperandB(), seat, copy);
  if (VECTOR_B == 1) {
    *(local uint4*)(memory.bytes + offset) = GatherB(problem, seat, feed, copy);
    return;
  }
  const bool is_wanted = (int)CopiedX(OperandB(), seat, copy) < feed->patch.columns;
  const int k = feed->k + CopiedK(OperandB(), seat, copy);
  const Reach at = feed->columns[copy] + DepthOfB(problem, ReductionIndex(problem, k));
  CopyAsync(memory, offset, feed->b + (ulong)at * ELEMENT_BYTES, is_wanted, k < problem->product.k);
}

// Starts the next step's copies, in which padding and whatever lies beyond k become zeros. It
// commits even where no step is left, so that waits can count commits.
INLINE void CopyStep(const Problem* problem, Memory memory, Seat seat, Feed* feed) {
  if (feed->steps_left > 0) {
    GPU_UNROLL for (int i = 0; i < B_COPIES; ++i) CopyB(problem, memory, seat, feed, i);
#if SHIFTS_A
    CopyShiftedA(problem, memory, seat, feed);
#else
    GPU_UNROLL for (int i = 0; i < A_COPIES; ++i) CopyA(problem, memory, seat, feed, i);
#endif
  }
  CommitCopies();
  feed->k += SLICES * TILE_K;
  --feed->steps_left;
  feed->stage = NextStage(seat, feed->stage);
}
