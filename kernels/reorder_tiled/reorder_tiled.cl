// Sees the tensor as a matrix: one axis makes its columns, and all others together its rows. In
// any layout an offset is the sum of a row's part and a column's, so a work-group tabulates those
// once and then moves its tile with no more index arithmetic. It reads along whichever side is
// contiguous in src, and writes along whichever is in dst.

#define ELEMENTS_PER_THREAD (TILE_ROWS * TILE_COLUMNS / THREADS)
// The tables hold the tile's rows, then its columns.
#define LINES (TILE_ROWS + TILE_COLUMNS)
#define ABSENT (-1)
// An odd pitch of whole words keeps both directions free of bank conflicts.
#define PITCH (TILE_COLUMNS + 1)
#if ELEMENT_SIZE == 8
typedef ulong Word;
#else
typedef uint Word;
#endif

typedef struct {
  int row;
  int column;
} Cell;

// The `i`th cell of this thread. Adjacent threads have adjacent columns, or else adjacent rows.
INLINE Cell CellOf(bool across_columns, int i) {
  const uint thread = get_local_id(0);
  const Cell across = {thread / TILE_COLUMNS + i * (THREADS / TILE_COLUMNS), thread % TILE_COLUMNS};
  const Cell down = {thread % TILE_ROWS, thread / TILE_ROWS + i * (THREADS / TILE_ROWS)};
  return across_columns ? across : down;
}

INLINE void LoadTile(bool across_columns, global const Element* src, local const int* offsets,
                     local Word* tile) {
  // All loads start before the first is waited for.
  Element values[ELEMENTS_PER_THREAD];
  UNROLL for (int i = 0; i < ELEMENTS_PER_THREAD; ++i) {
    const Cell cell = CellOf(across_columns, i);
    const int row_at = offsets[cell.row];
    const int column_at = offsets[TILE_ROWS + cell.column];
    values[i] = (row_at | column_at) != ABSENT ? src[row_at + column_at] : 0;
  }
  UNROLL for (int i = 0; i < ELEMENTS_PER_THREAD; ++i) {
    const Cell cell = CellOf(across_columns, i);
    tile[cell.row * PITCH + cell.column] = values[i];
  }
}

INLINE void StoreTile(bool across_columns, local const Word* tile, local const int* offsets,
                      global Element* dst) {
  UNROLL for (int i = 0; i < ELEMENTS_PER_THREAD; ++i) {
    const Cell cell = CellOf(across_columns, i);
    const int row_at = offsets[cell.row];
    const int column_at = offsets[TILE_ROWS + cell.column];
    const Element value = tile[cell.row * PITCH + cell.column];
    if ((row_at | column_at) != ABSENT) dst[row_at + column_at] = value;
  }
}

// Rows are numbered in the order of a layout, except that `inner_axis` runs fastest: in a blocked
// layout it is not the last of the order.
INLINE Point RowPoint(Point extents, int order, int inner_axis, int row) {
  const int inner_extent = Coordinate(extents, inner_axis);
  const Point outer = NthPoint(WithCoordinate(extents, inner_axis, 1), order, row / inner_extent);
  return WithCoordinate(outer, inner_axis, row % inner_extent);
}

// The padding of dst's blocks is absent from src, and so becomes zeros.
INLINE void Tabulate(Layout src, Layout dst, Point point, bool exists, local int* src_offset,
                     local int* dst_offset) {
  *src_offset = exists && !IsPadding(dst, point) ? OffsetOf(src, point) : ABSENT;
  *dst_offset = exists ? OffsetOf(dst, point) : ABSENT;
}

kernel WORK_GROUP(THREADS, 1, 1) void reorder_tiled(REORDER_PARAMETERS, int src_inner,
                                                    int dst_inner, int column_axis, int rows,
                                                    int columns, int column_tiles) {
  local Word tile[TILE_ROWS * PITCH];
  local int src_offsets[LINES];
  local int dst_offsets[LINES];
  const bool loads_across = src_inner == column_axis;
  const bool stores_across = dst_inner == column_axis;
  const Layout src_layout = MakeLayout(SRC_BLOCKS, src_order, REORDER_EXTENTS);
  const Layout dst_layout = MakeLayout(DST_BLOCKS, dst_order, REORDER_EXTENTS);
  const uint group = get_group_id(0);
  // The first threads tabulate the rows, and the last the columns.
  const int tile_row = get_local_id(0);
  const int tile_column = tile_row - (THREADS - TILE_COLUMNS);

  if (tile_row < TILE_ROWS) {
    const int row = group / column_tiles * TILE_ROWS + tile_row;
    const Point point =
        RowPoint(WithCoordinate(PaddedExtents(dst_layout), column_axis, 1),
                 loads_across ? dst_order : src_order, loads_across ? dst_inner : src_inner, row);
    Tabulate(src_layout, dst_layout, point, row < rows, src_offsets + tile_row,
             dst_offsets + tile_row);
  }
  if (tile_column >= 0) {
    const int column = group % column_tiles * TILE_COLUMNS + tile_column;
    const Point origin = {{0}};
    Tabulate(src_layout, dst_layout, WithCoordinate(origin, column_axis, column), column < columns,
             src_offsets + TILE_ROWS + tile_column, dst_offsets + TILE_ROWS + tile_column);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Each branch passes a constant, which lifts one of the two table reads out of the loop.
  if (loads_across) {
    LoadTile(true, src, src_offsets, tile);
  } else {
    LoadTile(false, src, src_offsets, tile);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (stores_across) {
    StoreTile(true, tile, dst_offsets, dst);
  } else {
    StoreTile(false, tile, dst_offsets, dst);
  }
}
