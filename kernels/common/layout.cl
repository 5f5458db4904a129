// Addresses in a tensor of any layout, plain or blocked; docs/reference/expressions.md describes the codes.
//
// A code comes in two parts. Its blocks are a define, so that their divisions fold away. Its order
// of axes is an argument, so that one program serves all plain layouts. The loops are unrolled and
// index by constants only, which keeps the arrays in registers.

#define AXES 6
#define MAX_BLOCKS 3

// A coordinate, or an extent, on each axis.
typedef struct {
  Offset on[AXES];
} Point;

typedef struct {
  long blocks;
  int order;
  Point extents;
  Point outer_extents;  // In whole blocks.
  Point strides;        // From one whole block to the next.
  Offset size;          // Padding included.
} Layout;

// Position 0 is the outermost. A mask in place of the remainder would lead to switches on 3-bit
// integers, which oclgrind gets wrong.
INLINE int AxisAt(int order, int position) { return (order >> (3 * position)) % 8 - 1; }
// An unused block has axis -1 and size 1.
INLINE int BlockAxis(long blocks, int block) { return (int)((blocks >> (11 * block)) & 7) - 1; }
INLINE int BlockSize(long blocks, int block) {
  return BlockAxis(blocks, block) < 0 ? 1 : (int)((blocks >> (11 * block + 3)) & 255);
}

// The product of the blocks on one axis.
INLINE int BlockSpan(long blocks, int axis) {
  int span = 1;
  UNROLL for (int block = 0; block < MAX_BLOCKS; ++block) {
    if (BlockAxis(blocks, block) == axis) span *= BlockSize(blocks, block);
  }
  return span;
}

// These two take an axis that is not a constant.
INLINE Offset Coordinate(Point point, int axis) {
  Offset value = 0;
  UNROLL for (int i = 0; i < AXES; ++i) value = i == axis ? point.on[i] : value;
  return value;
}

INLINE Point WithCoordinate(Point point, int axis, Offset value) {
  UNROLL for (int i = 0; i < AXES; ++i) point.on[i] = i == axis ? value : point.on[i];
  return point;
}

INLINE Layout MakeLayout(long blocks, int order, Point extents) {
  Layout layout = {blocks, order, extents, extents, extents, 1};
  UNROLL for (int axis = 0; axis < AXES; ++axis) {
    const int span = BlockSpan(blocks, axis);
    layout.outer_extents.on[axis] = (extents.on[axis] - 1) / span + 1;
    layout.size *= span;
  }
  UNROLL for (int position = AXES - 1; position >= 0; --position) {
    const int axis = AxisAt(order, position);
    layout.strides = WithCoordinate(layout.strides, axis, layout.size);
    layout.size *= Coordinate(layout.outer_extents, axis);
  }
  return layout;
}

INLINE Point PaddedExtents(Layout layout) {
  Point padded = layout.outer_extents;
  UNROLL for (int axis = 0; axis < AXES; ++axis) padded.on[axis] *= BlockSpan(layout.blocks, axis);
  return padded;
}

// What one coordinate adds to an offset. In every layout, an offset is the sum of these.
INLINE Offset AxisOffset(Layout layout, int axis, Offset coordinate) {
  Offset at = 0;
  int stride = 1;
  UNROLL for (int block = MAX_BLOCKS - 1; block >= 0; --block) {
    const int size = BlockSize(layout.blocks, block);
    if (BlockAxis(layout.blocks, block) == axis) {
      at += coordinate % size * stride;
      coordinate /= size;
    }
    stride *= size;
  }
  return at + coordinate * layout.strides.on[axis];
}

INLINE Offset OffsetOf(Layout layout, Point point) {
  Offset at = 0;
  UNROLL for (int axis = 0; axis < AXES; ++axis) at += AxisOffset(layout, axis, point.on[axis]);
  return at;
}

// The point that comes `index`th when the axes of `extents` are nested in `order`.
INLINE Point NthPoint(Point extents, int order, Offset index) {
  Point point = {{0}};
  UNROLL for (int position = AXES - 1; position >= 0; --position) {
    const int axis = AxisAt(order, position);
    const Offset extent = Coordinate(extents, axis);
    if (extent > 1) {
      const Offset quotient = index / extent;
      point = WithCoordinate(point, axis, index - quotient * extent);
      index = quotient;
    }
  }
  return point;
}

// The inverse of OffsetOf. The point may lie in the padding of a block.
INLINE Point PointAt(Layout layout, Offset at) {
  int stride = 1;
  UNROLL for (int block = 0; block < MAX_BLOCKS; ++block) stride *= BlockSize(layout.blocks, block);
  Point point = NthPoint(layout.outer_extents, layout.order, at / stride);
  UNROLL for (int block = 0; block < MAX_BLOCKS; ++block) {
    const int axis = BlockAxis(layout.blocks, block);
    const int size = BlockSize(layout.blocks, block);
    stride /= size;
    point = WithCoordinate(point, axis, Coordinate(point, axis) * size + at / stride % size);
  }
  return point;
}

INLINE bool IsPadding(Layout layout, Point point) {
  bool is_padding = false;
  UNROLL for (int axis = 0; axis < AXES; ++axis) {
    is_padding |= BlockSpan(layout.blocks, axis) > 1 && point.on[axis] >= layout.extents.on[axis];
  }
  return is_padding;
}
