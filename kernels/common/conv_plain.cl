// The three tensors of a convolution in the user's layouts, for the fallbacks.

#define ORDER_PARAMETERS int src_order, int wei_order, int dst_order

// Kernel axes of src and dst, then of the weights.
enum { kImage, kChannel, kDepth, kHeight, kWidth };
enum { kGroup, kDstChannel, kSrcChannel, kTapD, kTapH, kTapW };

INLINE Layout SrcLayout(ConvShape shape, int order) {
  const Point extents = {
      {shape.batch, shape.groups * shape.src_channels, shape.d.src, shape.h.src, shape.w.src, 1}};
  return MakeLayout(SRC_BLOCKS, order, extents);
}

INLINE Layout WeiLayout(ConvShape shape, int order) {
  const Point extents = {{shape.groups, shape.dst_channels, shape.src_channels, shape.d.taps,
                          shape.h.taps, shape.w.taps}};
  return MakeLayout(WEI_BLOCKS, order, extents);
}

INLINE Layout DstLayout(ConvShape shape, int order) {
  const Point extents = {
      {shape.batch, shape.groups * shape.dst_channels, shape.d.dst, shape.h.dst, shape.w.dst, 1}};
  return MakeLayout(DST_BLOCKS, order, extents);
}

// Where channel 0 of a pixel is.
INLINE Offset PixelOffset(Layout layout, Offset image, Offset z, Offset y, Offset x) {
  const Point point = {{image, 0, z, y, x, 0}};
  return OffsetOf(layout, point);
}
