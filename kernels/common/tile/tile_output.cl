// Where sums go: through the epilogue into C, or as a partial tile into scratch memory, from where
// a finishing kernel adds the parts of each tile in a fixed order.

#define TILE_QUADS (TILE_M * TILE_N / 4)
#define FINISH_THREADS 128

INLINE Offset RowStart(const Problem* problem, int m) {
  return m < problem->product.m ? RowOfC(problem, m) : NO_ROW;
}

INLINE Place PlaceOf(const Problem* problem, Offset row_start, int m, int n) {
  const Product* product = &problem->product;
  const Place place = {row_start + (Offset)n * product->c_column_stride, product->first_channel + n, m};
  return place;
}

// Finishes C[m][n] to C[m][n + 3], as far as they exist.
INLINE void FinishQuad(const Problem* problem, Epilogue epilogue, global void* c, Offset row_start,
                       int m, int n, Sum4 quad) {
  Sum values[4];
  Unpack(quad, values);
  GPU_UNROLL for (int lane = 0; lane < 4; lane += VECTOR_C) {
    if (row_start == NO_ROW || n + lane >= problem->product.n) continue;
    const Place place = PlaceOf(problem, row_start, m, n + lane);
    if (VECTOR_C == 4) {
      Finish4(epilogue, quad, c, place);
    } else {
      Finish(epilogue, values[lane], c, place);
    }
  }
}

// Finishes a thread's rows `first` to `first + 3`, if they lie wholly within C. With no test or
// store between them, the epilogue's loads wait for memory together.
INLINE void FinishWholeRows(const Problem* problem, Epilogue epilogue, global void* c, int m, int n,
                            const Offset* row_starts, const Sums* sums, int first) {
  float4 results[4][QUADS_N];
  GPU_UNROLL for (int i = 0; i < 4; ++i) {
    GPU_UNROLL for (int j = 0; j < QUADS_N; ++j) {
      const Place place = PlaceOf(problem, row_starts[i], m + i, n + j * QUAD_SPACING);
      results[i][j] =
          ApplyEpilogue(4, epilogue, convert_float4(QuadOf(sums, first + i, j)), c, place);
    }
  }
  GPU_UNROLL for (int i = 0; i < 4; ++i) {
    GPU_UNROLL for (int j = 0; j < QUADS_N; ++j) {
      StoreFloat4(C_TYPE, c, row_starts[i] + n + j * QUAD_SPACING, results[i][j]);
    }
  }
}

INLINE void FinishTile(const Problem* problem, Epilogue epilogue, global void* c, Tile tile,
                       const Sums* sums) {
  const bool has_operands = (ADDED_BIAS_TYPE | POST_OPS | QUANTIZED) != 0;
  const Seat seat = SeatOfThread();
  const int n = tile.first_column + 4 * seat.n;
  GPU_UNROLL for (int first = 0; first < THREAD_M; first += 4) {
    const int m = tile.first_row + SeatRow(seat, first);
    bool is_whole = n + (QUADS_N - 1) * QUAD_SPACING < problem->product.n;
    Offset row_starts[4];
    GPU_UNROLL for (int i = 0; i < 4; ++i) {
      row_starts[i] = RowStart(problem, m + i);
      is_whole &= row_starts[i] != NO_ROW;
    }
    if (VECTOR_C == 4 && has_operands && is_whole) {
      FinishWholeRows(problem, epilogue, c, m, n, row_starts, sums, first);
      continue;
    }
    GPU_UNROLL for (int i = 0; i < 4; ++i) {
      GPU_UNROLL for (int j = 0; j < QUADS_N; ++j) {
        FinishQuad(problem, epilogue, c, row_starts[i], m + i, n + j * QUAD_SPACING,
                   QuadOf(sums, first + i, j));
      }
    }
  }
}

// A partial tile is whole and row-major, however little of it lies within C.
INLINE void StorePartialTile(const Sums* sums, global Sum4* partials, int slot) {
  const Seat seat = SeatOfThread();
  const Seat origin = {0, 0};
  global Sum4* first = partials + (slot * TILE_QUADS + SeatRow(seat, 0) * (TILE_N / 4) + seat.n);
  GPU_UNROLL for (int i = 0; i < THREAD_M; ++i) {
    GPU_UNROLL for (int j = 0; j < QUADS_N; ++j) {
      first[(SeatRow(origin, i) * TILE_N + j * QUAD_SPACING) / 4] = QuadOf(sums, i, j);
    }
  }
}

// A finishing work-group takes FINISH_THREADS >> lane_shift quads of a tile. Where there are many
// parts and few tiles, 2^lane_shift threads share the parts of each quad.
INLINE int FinishedQuads(int lane_shift) { return FINISH_THREADS >> lane_shift; }

// Which of the tiles that have parts this finishing work-group belongs to.
INLINE int FinishedTile(int lane_shift) {
  return (uint)get_group_id(0) * FinishedQuads(lane_shift) / TILE_QUADS;
}

// Adds up and finishes this work-group's quads of a tile, whose parts lie in successive slots.
INLINE void FinishParts(const Problem* problem, Epilogue epilogue, global void* c, Tile tile,
                        global const Sum4* partials, int first_slot, int parts, int lane_shift,
                        local Sum4* lane_sums) {
  const int width = FinishedQuads(lane_shift);
  const int lanes = 1 << lane_shift;
  const int thread = get_local_id(0);
  const int lane = (thread << lane_shift) / FINISH_THREADS;
  const int quad = ((uint)get_group_id(0) * width + thread - lane * width) % TILE_QUADS;
  const int m = tile.first_row + quad / (TILE_N / 4);
  const int n = tile.first_column + quad % (TILE_N / 4) * 4;
  const Offset row_start = n < problem->product.n ? RowStart(problem, m) : NO_ROW;

  Sum4 sum = 0;
  if (row_start != NO_ROW) {
    global const Sum4* first = partials + first_slot * TILE_QUADS + quad;
    // Several loads at a time, so that they wait for memory together.
    NO_UNROLL for (int part = lane; part < parts; part += 4 * lanes) {
      Sum4 loaded[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        loaded[i] = 0;
        if (part + i * lanes < parts) loaded[i] = first[(part + i * lanes) * TILE_QUADS];
      }
      sum += (loaded[0] + loaded[1]) + (loaded[2] + loaded[3]);
    }
  }
  lane_sums[thread] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0) {
    for (int other = 1; other < lanes; ++other) sum += lane_sums[thread + other * width];
    FinishQuad(problem, epilogue, c, row_start, m, n, sum);
  }
}
