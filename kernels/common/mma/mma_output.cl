// From a warp's sums to C. A lane's sums are first regrouped as quads of four adjacent columns,
// which come in runs of RUN columns, for one store each.

#define RUN_QUADS (RUN / 4)
#define ROW_QUADS (BLOCKS_N / 2)
#define LANE_ROWS (2 * BLOCKS_M)
#define LANE_QUADS (LANE_ROWS * ROW_QUADS)
#define TILE_QUADS (LANE_QUADS * SLICE_THREADS)

// Where B lies along k, ColumnOfLine has made a run's columns adjacent. Bytes that lie across k
// give two blocks alternate columns. In the remaining case, lanes must trade sums.
#define ALTERNATES_COLUMNS (!B_ALONG_K & (ELEMENT_BYTES == 1))
#define TRADES_COLUMNS (!B_ALONG_K & (ELEMENT_BYTES > 1))

typedef struct {
  Sum4 of[LANE_QUADS];
} Quads;

INLINE int RowOfQuad(Seat seat, uint quad) {
  const uint row = quad / ROW_QUADS;
  return (row / 2 * WARPS_M + seat.warp_m) * 16 + row % 2 * 8 + seat.lane / 4;
}

INLINE int ColumnOfQuad(Seat seat, uint quad) {
  const uint lane = seat.lane % 4;
  const uint place = (TRADES_COLUMNS & (RUN == 4)) ? lane % 2 * 2 + lane / 2 : lane;
  const uint run = quad % ROW_QUADS / RUN_QUADS * 4 + place;
  return seat.warp_n * WARP_N + run * RUN + quad % RUN_QUADS * 4;
}

// Of two lanes, the lower gives its `high` for the upper's `low`.
INLINE void Trade(Memory memory, Seat seat, int mask, Sum* low, Sum* high) {
  const bool is_upper = (seat.lane & mask) != 0;
  const Sum taken = ExchangeLanes(memory, is_upper ? *low : *high, mask);
  *low = is_upper ? taken : *low;
  *high = is_upper ? *high : taken;
}

// Trades each value whose index lacks the bit `distance` for the one that has it.
INLINE void TradeAll(Memory memory, Seat seat, int mask, int distance, Sum* values) {
  GPU_UNROLL for (int i = 0; i < 2 * LANE_QUADS; ++i) {
    const int low = i + i / distance * distance;
    Trade(memory, seat, mask, &values[low], &values[low + distance]);
  }
}

INLINE void Regroup(Memory memory, Seat seat, const Sums* sums, Quads* quads) {
  Sum values[4 * LANE_QUADS];
  GPU_UNROLL for (int i = 0; i < 4 * LANE_QUADS; ++i) {
    const int row = i / 4 / ROW_QUADS;
    const int block = i / 4 % ROW_QUADS * 2 + (ALTERNATES_COLUMNS ? i % 2 : i / 2 % 2);
    values[i] =
        sums->of[row / 2][4 * block + row % 2 * 2 + (ALTERNATES_COLUMNS ? i / 2 % 2 : i % 2)];
  }
  if (TRADES_COLUMNS) TradeAll(memory, seat, 1, 2, values);
  if (TRADES_COLUMNS & (RUN == 8)) TradeAll(memory, seat, 2, 4, values);
  GPU_UNROLL for (int i = 0; i < 4 * LANE_QUADS; i += 4) {
    quads->of[i / 4] = (Sum4)(values[i], values[i + 1], values[i + 2], values[i + 3]);
  }
}

// Leaves the total in slice 0. It reuses the stages.
INLINE void AddSlices(Memory memory, Seat seat, Quads* quads) {
  local Sum4* shared = (local Sum4*)memory.bytes + seat.thread;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (seat.slice > 0) {
    GPU_UNROLL for (int i = 0; i < LANE_QUADS; ++i) {
      shared[(seat.slice - 1) * TILE_QUADS + i * SLICE_THREADS] = quads->of[i];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (seat.slice == 0) {
    GPU_UNROLL for (int i = 0; i < (SLICES - 1) * LANE_QUADS; ++i) {
      quads->of[i % LANE_QUADS] += shared[i * SLICE_THREADS];
    }
  }
}

INLINE void StoreRun(global void* c, Offset at, const Sum4* sums, const float4* results) {
#if RUN == 8 && TYPE_SIZE(C_TYPE) == 2
  *(global uint4*)((global ushort*)c + at) =
      (uint4)(PackPair(results[0].lo), PackPair(results[0].hi), PackPair(results[1].lo),
              PackPair(results[1].hi));
#elif EXACT_INTEGER_OUTPUT
  *(global int4*)((global int*)c + at) = sums[0];
#else
  UNROLL for (int i = 0; i < RUN_QUADS; ++i) StoreFloat4(C_TYPE, c, at + 4 * i, results[i]);
#endif
}

// Quads whose epilogues run before any of them is stored, so that their loads wait together.
#define BATCH_QUADS (LANE_QUADS < 8 ? LANE_QUADS : 8)

// A quad beyond C reads the operands of one within it, which saves a branch, and is not stored.
INLINE void FinishQuads(const Problem* problem, Epilogue epilogue, global void* c, Patch patch,
                        Seat seat, const Quads* quads) {
  const Product* product = &problem->product;
  GPU_UNROLL for (int first = 0; first < LANE_QUADS; first += BATCH_QUADS) {
    float4 results[BATCH_QUADS];
    Offset offsets[BATCH_QUADS];
    bool exists[BATCH_QUADS];
    GPU_UNROLL for (int i = 0; i < BATCH_QUADS; ++i) {
      const int m = RowOfQuad(seat, first + i);
      const int n = ColumnOfQuad(seat, first + i);
      const int row = patch.first_row + min(m, patch.rows - 1);
      const int column = patch.first_column + min(n, patch.columns - 4);
      const Offset row_start = RowOfC(problem, row);
      const Place place = {max(row_start, (Offset)0) + column, product->first_channel + column, row};
      results[i] = ApplyEpilogue(4, epilogue, convert_float4(quads->of[first + i]), c, place);
      offsets[i] = row_start + patch.first_column + n;
      exists[i] = (m < patch.rows) & (n < patch.columns) & (row_start != NO_ROW);
    }
    GPU_UNROLL for (int i = 0; i < BATCH_QUADS; i += RUN_QUADS) {
      if (exists[i]) StoreRun(c, offsets[i], &quads->of[first + i], &results[i]);
    }
  }
}

// For a C of any size and strides, where VECTOR_C is 1.
INLINE void FinishElement(const Problem* problem, Epilogue epilogue, global void* c, int row,
                          int column, Sum sum) {
  const Product* product = &problem->product;
  if (row >= product->m || column >= product->n) return;
  const Offset row_start = RowOfC(problem, row);
  const Place place = {row_start + (Offset)column * product->c_column_stride,
                       product->first_channel + column, row};
  if (row_start != NO_ROW) Finish(epilogue, sum, c, place);
}

// In sums. The spare quad keeps a warp's rows in different banks.
#define RAGGED_PITCH (TILE_N + 4)

// The tile goes through the stages, so that adjacent threads store adjacent elements. All threads
// must call this, and those that do not `finish` only meet the others.
INLINE void FinishRagged(const Problem* problem, Epilogue epilogue, global void* c, Memory memory,
                         Patch patch, Seat seat, const Quads* quads, bool finishes) {
  local Sum* tile = (local Sum*)memory.bytes;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (finishes) {
    GPU_UNROLL for (int i = 0; i < LANE_QUADS; ++i) {
      *(local Sum4*)(tile + RowOfQuad(seat, i) * RAGGED_PITCH + ColumnOfQuad(seat, i)) =
          quads->of[i];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!finishes) return;
  for (uint i = seat.thread; i < TILE_M * TILE_N; i += SLICE_THREADS) {
    const int m = i / TILE_N;
    const int n = i % TILE_N;
    FinishElement(problem, epilogue, c, patch.first_row + m, patch.first_column + n,
                  tile[m * RAGGED_PITCH + n]);
  }
}
