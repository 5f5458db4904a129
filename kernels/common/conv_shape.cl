// The sizes of a convolution. A kernel lists CONV_SHAPE_PARAMETERS, to match "@conv_shape_args",
// and makes
//   const ConvShape shape = CONV_SHAPE;

typedef struct {
  int src;  // Extents.
  int dst;
  int taps;
  int stride;
  int spacing;  // From one tap to the next: 1 in a dense filter.
  int padding;
} ConvAxis;

typedef struct {
  int groups;
  int batch;
  int src_channels;  // Both in one group.
  int dst_channels;
  ConvAxis d;
  ConvAxis h;
  ConvAxis w;
} ConvShape;

#define CONV_AXIS_PARAMETERS(x) int i##x, int o##x, int k##x, int s##x, int spacing_##x, int p##x
#define CONV_AXIS(x) \
  { i##x, o##x, k##x, s##x, spacing_##x, p##x }
#define CONV_SHAPE_PARAMETERS                                                        \
  int g, int mb, int icg, int ocg, CONV_AXIS_PARAMETERS(d), CONV_AXIS_PARAMETERS(h), \
      CONV_AXIS_PARAMETERS(w)
#define CONV_SHAPE \
  { g, mb, icg, ocg, CONV_AXIS(d), CONV_AXIS(h), CONV_AXIS(w) }

INLINE bool IsInside(Offset position, int extent) { return position >= 0 && position < extent; }

// The position in src that a tap joins to a position in dst. It may be outside src.
INLINE Offset SrcPosition(ConvAxis axis, Offset dst_position, Offset tap) {
  return dst_position * axis.stride + tap * axis.spacing - axis.padding;
}

// The reverse. It is outside dst where the tap joins nothing to this position.
INLINE Offset DstPosition(ConvAxis axis, Offset src_position, Offset tap) {
  const Offset scaled = src_position + axis.padding - tap * axis.spacing;
  if (axis.stride == 1 || scaled < 0) return scaled;
  const Offset position = scaled / axis.stride;
  return position * axis.stride == scaled ? position : -1;
}

// For a kernel that serves two directions: it reads src and writes dst, or with BACKWARD the
// reverse.
#ifdef BACKWARD
INLINE int InputExtent(ConvAxis axis) { return BACKWARD ? axis.dst : axis.src; }
INLINE int OutputExtent(ConvAxis axis) { return BACKWARD ? axis.src : axis.dst; }
INLINE Offset InputPosition(ConvAxis axis, Offset output_position, Offset tap) {
  return BACKWARD ? DstPosition(axis, output_position, tap)
                  : SrcPosition(axis, output_position, tap);
}
#endif
