// Forward convolution. Threads take the elements of dst in memory order.

kernel void conv_fwd_plain(global const void* src, global const void* wei, global void* dst,
                           CONV_SHAPE_PARAMETERS, ORDER_PARAMETERS, EPILOGUE_PARAMETERS) {
  const ConvShape shape = CONV_SHAPE;
  const Epilogue epilogue = EPILOGUE;
  const Layout src_layout = SrcLayout(shape, src_order);
  const Layout wei_layout = WeiLayout(shape, wei_order);
  const Layout dst_layout = DstLayout(shape, dst_order);

  for (Offset at = get_global_id(0); at < dst_layout.size; at += get_global_size(0)) {
    const Point point = PointAt(dst_layout, at);
    if (IsPadding(dst_layout, point)) {
      StoreFloat(C_TYPE, dst, at, 0.0f);
      continue;
    }
    const int channel = point.on[kChannel];
    const int group = channel / ocg;
    LongSum sum = {0};
    for (int tap_d = 0; tap_d < kd; ++tap_d) {
      const Offset z = SrcPosition(shape.d, point.on[kDepth], tap_d);
      if (!IsInside(z, id)) continue;
      for (int tap_h = 0; tap_h < kh; ++tap_h) {
        const Offset y = SrcPosition(shape.h, point.on[kHeight], tap_h);
        if (!IsInside(y, ih)) continue;
        for (int tap_w = 0; tap_w < kw; ++tap_w) {
          const Offset x = SrcPosition(shape.w, point.on[kWidth], tap_w);
          if (!IsInside(x, iw)) continue;
          const Point tap = {{group, channel - group * ocg, 0, tap_d, tap_h, tap_w}};
          const Offset tap_at = OffsetOf(wei_layout, tap);
          const Offset pixel_at = PixelOffset(src_layout, point.on[kImage], z, y, x);
          for (int c = 0; c < icg; ++c) {
            const Offset src_at = pixel_at + AxisOffset(src_layout, kChannel, group * icg + c);
            const Offset wei_at = tap_at + AxisOffset(wei_layout, kSrcChannel, c);
            AddProduct(&sum, LoadSum(A_TYPE, src, src_at) - epilogue.a_zero_point,
                       LoadSum(B_TYPE, wei, wei_at));
          }
        }
      }
    }
    const Place place = {at, channel, 0};
    Finish(epilogue, Total(sum), dst, place);
  }
}
