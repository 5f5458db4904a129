// A batched matrix product. Threads take the elements of dst row by row.

#define ROW_MAJOR 0654321

enum { kBatchAxes = 4, kRow = 4, kColumn = 5 };

#define OPERAND_PARAMETERS(x) \
  int x##_order, long x##_b0, long x##_b1, long x##_b2, long x##_b3, long x##_row, long x##_column
#define STRIDES(x) ((Point){{x##_b0, x##_b1, x##_b2, x##_b3, x##_row, x##_column}})

// A plain operand has strides of its own, which may leave gaps. Those of a blocked one only tell
// where it broadcasts.
INLINE Layout OperandLayout(long blocks, int order, Point extents, Point strides) {
  if (blocks == 0) {
    Layout layout = MakeLayout(0, ROW_MAJOR, extents);
    layout.strides = strides;
    return layout;
  }
  UNROLL for (int axis = 0; axis < kBatchAxes; ++axis) {
    if (strides.on[axis] == 0) extents.on[axis] = 1;
  }
  return MakeLayout(blocks, order, extents);
}

// Where an operand's matrix for this point of dst starts.
INLINE Offset MatrixOffset(Layout layout, Point point) {
  Offset at = 0;
  UNROLL for (int axis = 0; axis < kBatchAxes; ++axis) {
    if (layout.extents.on[axis] > 1) at += AxisOffset(layout, axis, point.on[axis]);
  }
  return at;
}

kernel void matmul_plain(global const void* src, global const void* wei, global void* dst, long b0,
                         long b1, long b2, long b3, long m, long n, long k, OPERAND_PARAMETERS(src),
                         OPERAND_PARAMETERS(wei), OPERAND_PARAMETERS(dst), EPILOGUE_PARAMETERS) {
  const Epilogue epilogue = EPILOGUE;
  const Point src_extents = {{b0, b1, b2, b3, m, k}};
  const Point wei_extents = {{b0, b1, b2, b3, k, n}};
  const Point dst_extents = {{b0, b1, b2, b3, m, n}};
  const Layout src_layout = OperandLayout(SRC_BLOCKS, src_order, src_extents, STRIDES(src));
  const Layout wei_layout = OperandLayout(WEI_BLOCKS, wei_order, wei_extents, STRIDES(wei));
  const Layout dst_layout = OperandLayout(DST_BLOCKS, dst_order, dst_extents, STRIDES(dst));

  for (Offset index = get_global_id(0); index < dst_layout.size; index += get_global_size(0)) {
    const Point point = NthPoint(PaddedExtents(dst_layout), ROW_MAJOR, index);
    const Place place = {OffsetOf(dst_layout, point), point.on[kColumn], point.on[kRow]};
    if (IsPadding(dst_layout, point)) {
      StoreFloat(C_TYPE, dst, place.at, 0.0f);
      continue;
    }
    const Offset row_at =
        MatrixOffset(src_layout, point) + AxisOffset(src_layout, kRow, point.on[kRow]);
    const Offset column_at =
        MatrixOffset(wei_layout, point) + AxisOffset(wei_layout, kColumn, point.on[kColumn]);
    LongSum sum = {0};
    for (Offset i = 0; i < k; ++i) {
      const Sum a = LoadSum(A_TYPE, src, row_at + AxisOffset(src_layout, kColumn, i));
      const Sum b = LoadSum(B_TYPE, wei, column_at + AxisOffset(wei_layout, kRow, i));
      AddProduct(&sum, a - epilogue.a_zero_point, b);
    }
    Finish(epilogue, Total(sum), dst, place);
  }
}
