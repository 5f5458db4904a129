// The kernels. The grid's first axis is the tile, and its second the part of a split reduction.
//
// Parts leave their sums in scratch memory. Either the last of a tile's parts to arrive adds them
// up, or a second kernel does. No work-group waits for another, and the order of adding is fixed.

// Scratch memory starts undefined, so a counter of arrivals is valid only under this tag. The first
// part to find it missing sets it, and the last to arrive removes it.
#define COUNTER_TAG 0x9e3779b97f4a7c00UL
#define COUNT_MASK 0xffUL

// Parts that are loaded together.
#define BATCH_PARTS (LANE_QUADS < 16 ? 16 / LANE_QUADS : 1)

INLINE Patch SelectPatch(Problem* problem, Grid grid, int index) {
  const Tile tile = SelectTile(problem, grid, index);
  const Patch patch = {tile.first_row, tile.first_column, problem->product.m - tile.first_row,
                       problem->product.n - tile.first_column};
  return patch;
}

INLINE bool ArrivesLast(Memory memory, global ulong* counter, int parts) {
  local int* is_last = (local int*)memory.bytes;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    *is_last = IncrementCounter(counter) == COUNTER_TAG + parts - 1;
    if (*is_last) *counter = 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return *is_last;
}

INLINE void AddParts(global const Sum4* first, int parts, Quads* quads) {
  GPU_UNROLL for (int i = 0; i < LANE_QUADS; ++i) quads->of[i] = 0;
  NO_UNROLL for (int part = 0; part < parts; part += BATCH_PARTS) {
    GPU_UNROLL for (int j = 0; j < BATCH_PARTS; ++j) {
      global const Sum4* partial = first + min(part + j, parts - 1) * TILE_QUADS;
      GPU_UNROLL for (int i = 0; i < LANE_QUADS; ++i) {
        const Sum4 loaded = partial[i * SLICE_THREADS];
        quads->of[i] += j == 0 || part + j < parts ? loaded : (Sum4)0;
      }
    }
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void mma_product(global const void* restrict a,
                                                  global const void* restrict b,
                                                  global void* restrict c, global Sum4* partials,
                                                  global ulong* counters, int counts_arrivals,
                                                  DIVISOR_PARAMETERS(parts), GRID_PARAMETERS,
                                                  PROBLEM_PARAMETERS, EPILOGUE_PARAMETERS) {
  DECLARE_MEMORY(memory, SLICES * STAGES * STAGE_BYTES);
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  const Divisor part_count = DIVISOR(parts);
  const Seat seat = SeatOfThread();
  Problem problem = PROBLEM;
  const int tile_index = get_group_id(0);
  const int part = get_group_id(1);
  const Patch patch = SelectPatch(&problem, grid, tile_index);

  // Read now and used after the loop, so that nothing waits for it.
  ulong counter = COUNTER_TAG;
  if (counts_arrivals && get_local_id(0) == 0) counter = ReadCounter(counters + tile_index);

  const int tile_steps = (uint)(problem.product.k + SLICES * TILE_K - 1) / (SLICES * TILE_K);
  const int share = Divide(tile_steps + parts - 1, part_count);
  const int steps = min(share, tile_steps - part * share);
  Feed feed;
  Sums sums;
  UNROLL for (int i = 0; i < BLOCKS_M; ++i) {
    UNROLL for (int j = 0; j < 4 * BLOCKS_N; ++j) sums.of[i][j] = 0;
  }
#if SUBTRACTS_ZERO_POINT
  // A first pass sums the weights that meet no padding.
  StartFeed(&problem, a, b, patch, part * share, steps, true, seat, &feed);
  SumSteps(&problem, memory, seat, steps, &feed, &sums);
  UNROLL for (int i = 0; i < BLOCKS_M; ++i) {
    UNROLL for (int j = 0; j < 4 * BLOCKS_N; ++j) sums.of[i][j] *= -epilogue.a_zero_point;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  StartFeed(&problem, a, b, patch, part * share, steps, false, seat, &feed);
  SumSteps(&problem, memory, seat, steps, &feed, &sums);
  if ((counter & ~COUNT_MASK) != COUNTER_TAG) {
    ReplaceCounter(counters + tile_index, counter, COUNTER_TAG);
  }

  Quads quads;
  Regroup(memory, seat, &sums, &quads);
  if (SLICES > 1) AddSlices(memory, seat, &quads);
  bool finishes = seat.slice == 0;
  if (parts > 1) {
    global Sum4* first = partials + (tile_index * parts * TILE_QUADS + seat.thread);
    if (seat.slice == 0) {
      GPU_UNROLL for (int i = 0; i < LANE_QUADS; ++i) {
        first[part * TILE_QUADS + i * SLICE_THREADS] = quads.of[i];
      }
    }
    finishes &= counts_arrivals && ArrivesLast(memory, counters + tile_index, parts);
    if (finishes) AddParts(first, parts, &quads);
  }
#if VECTOR_C == 1
  FinishRagged(&problem, epilogue, c, memory, patch, seat, &quads, finishes);
#else
  if (finishes) FinishQuads(&problem, epilogue, c, patch, seat, &quads);
#endif
}

// A thread for each quad of each tile.
kernel WORK_GROUP(64, 1, 1) void mma_finish(global void* restrict c,
                                            global const Sum4* restrict partials, int parts,
                                            GRID_PARAMETERS, PROBLEM_PARAMETERS,
                                            EPILOGUE_PARAMETERS) {
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  Problem problem = PROBLEM;
  const uint tile_index = (uint)get_global_id(0) / TILE_QUADS;
  const uint within = (uint)get_global_id(0) % TILE_QUADS;
  const Patch patch = SelectPatch(&problem, grid, tile_index);
  const Seat seat = SeatOf(0, within % SLICE_THREADS);
  const int row = patch.first_row + RowOfQuad(seat, within / SLICE_THREADS);
  const int column = patch.first_column + ColumnOfQuad(seat, within / SLICE_THREADS);
  if (row >= problem.product.m || column >= problem.product.n) return;
  const Offset row_start = RowOfC(&problem, row);
  if (row_start == NO_ROW) return;

  global const Sum4* first = partials + (tile_index * parts * TILE_QUADS + within);
  Sum4 sum = 0;
  NO_UNROLL for (int part = 0; part < parts; part += 16) {
    UNROLL for (int i = 0; i < 16; ++i) {
      const Sum4 loaded = first[min(part + i, parts - 1) * TILE_QUADS];
      sum += part + i < parts ? loaded : (Sum4)0;
    }
  }
#if VECTOR_C == 1
  const Sum sums[] = {sum.x, sum.y, sum.z, sum.w};
  UNROLL for (int i = 0; i < 4; ++i) FinishElement(&problem, epilogue, c, row, column + i, sums[i]);
#else
  const Place place = {row_start + column, problem.product.first_channel + column, row};
  Finish4(epilogue, sum, c, place);
#endif
}
