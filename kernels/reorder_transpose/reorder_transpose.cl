// A work-group turns one square tile in local memory. It loads runs of LOAD_LANES elements along
// the rows, and stores runs of STORE_LANES along the columns.

#define BITS_1 uchar
#define BITS_2 ushort
#define BITS_4 uint
#define BITS_8 uint2
#define BITS_16 uint4
#define BITS_OF(bytes) BITS_##bytes
#define BITS(bytes) BITS_OF(bytes)

typedef union {
  BITS(LOAD_BYTES) bits;
  Element lanes[LOAD_LANES];
} LoadedRun;

typedef union {
  BITS(STORE_BYTES) bits;
  Element lanes[STORE_LANES];
} StoredRun;

#define LOADS (SIDE * SIDE / THREADS / LOAD_LANES)
#define STORES (SIDE * SIDE / THREADS / STORE_LANES)
// A word more than a row, so that a column lies in many banks.
#define PITCH (SIDE + (3 + ELEMENT_SIZE) / ELEMENT_SIZE)

// Where this thread's `i`th run starts: in which row or column of the tile, and how far along it.
INLINE int LineOf(int i, int lanes) { return ((uint)get_local_id(0) + i * THREADS) * lanes / SIDE; }
INLINE int StartOf(int lanes) { return (uint)get_local_id(0) * lanes % SIDE; }

kernel WORK_GROUP(THREADS, 1, 1) void reorder_transpose(global const Element* restrict src,
                                                        global Element* restrict dst, int rows,
                                                        int columns, uint row_tiles,
                                                        uint column_tiles) {
  local Element tile[SIDE][PITCH];
  const uint group = get_group_id(0);
  const int left = group % column_tiles * SIDE;
  const int top = group / column_tiles % row_tiles * SIDE;
  const long matrix = group / column_tiles / row_tiles;
  src += (matrix * rows + top) * columns + left;
  dst += (matrix * columns + left) * rows + top;

  // Past an edge it loads the last run again, so that no branch keeps the loads apart.
  LoadedRun loaded[LOADS];
  const int column = StartOf(LOAD_LANES);
  UNROLL for (int i = 0; i < LOADS; ++i) {
    const long row = min(LineOf(i, LOAD_LANES), rows - top - 1);
    const long at = row * columns + min(column, columns - left - LOAD_LANES);
    loaded[i].bits = *(global const BITS(LOAD_BYTES)*)(src + at);
  }
  UNROLL for (int i = 0; i < LOADS; ++i) {
    UNROLL for (int lane = 0; lane < LOAD_LANES; ++lane) {
      tile[LineOf(i, LOAD_LANES)][column + lane] = loaded[i].lanes[lane];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int row = StartOf(STORE_LANES);
  UNROLL for (int i = 0; i < STORES; ++i) {
    const int line = LineOf(i, STORE_LANES);
    StoredRun run;
    UNROLL for (int lane = 0; lane < STORE_LANES; ++lane) run.lanes[lane] = tile[row + lane][line];
    if (line < columns - left && row < rows - top) {
      *(global BITS(STORE_BYTES)*)(dst + (long)line * rows + row) = run.bits;
    }
  }
}
