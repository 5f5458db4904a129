// Backward-data convolution, which is also forward deconvolution. Threads take the elements of src
// in memory order.

kernel void conv_bwd_data_plain(global const void* dst, global const void* wei, global void* src,
                                CONV_SHAPE_PARAMETERS, ORDER_PARAMETERS, EPILOGUE_PARAMETERS) {
  const ConvShape shape = CONV_SHAPE;
  const Epilogue epilogue = EPILOGUE;
  const Layout src_layout = SrcLayout(shape, src_order);
  const Layout wei_layout = WeiLayout(shape, wei_order);
  const Layout dst_layout = DstLayout(shape, dst_order);

  for (Offset at = get_global_id(0); at < src_layout.size; at += get_global_size(0)) {
    const Point point = PointAt(src_layout, at);
    if (IsPadding(src_layout, point)) {
      StoreFloat(C_TYPE, src, at, 0.0f);
      continue;
    }
    const int channel = point.on[kChannel];
    const int group = channel / icg;
    LongSum sum = {0};
    for (int tap_d = 0; tap_d < kd; ++tap_d) {
      const Offset z = DstPosition(shape.d, point.on[kDepth], tap_d);
      if (!IsInside(z, od)) continue;
      for (int tap_h = 0; tap_h < kh; ++tap_h) {
        const Offset y = DstPosition(shape.h, point.on[kHeight], tap_h);
        if (!IsInside(y, oh)) continue;
        for (int tap_w = 0; tap_w < kw; ++tap_w) {
          const Offset x = DstPosition(shape.w, point.on[kWidth], tap_w);
          if (!IsInside(x, ow)) continue;
          const Point tap = {{group, 0, channel - group * icg, tap_d, tap_h, tap_w}};
          const Offset tap_at = OffsetOf(wei_layout, tap);
          const Offset pixel_at = PixelOffset(dst_layout, point.on[kImage], z, y, x);
          for (int c = 0; c < ocg; ++c) {
            const Offset dst_at = pixel_at + AxisOffset(dst_layout, kChannel, group * ocg + c);
            const Offset wei_at = tap_at + AxisOffset(wei_layout, kDstChannel, c);
            AddProduct(&sum, LoadSum(A_TYPE, dst, dst_at) - epilogue.a_zero_point,
                       LoadSum(B_TYPE, wei, wei_at));
          }
        }
      }
    }
    const Place place = {at, channel, 0};
    Finish(epilogue, Total(sum), src, place);
  }
}
