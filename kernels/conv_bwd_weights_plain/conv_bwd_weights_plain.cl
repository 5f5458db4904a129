// The gradients of the weights and of the bias. There is no workspace, so a sum is shared only
// within a work-group: lanes take outputs in memory order, and slices take rows of pixels.

#define MAX_THREADS 256

// One slice's share of the gradient of `weight`.
INLINE Sum WeightShare(global const void* src, Layout src_layout, global const void* dst,
                       Layout dst_layout, ConvShape shape, Sum zero_point, Point weight, int slice,
                       int slices) {
  const Offset group = weight.on[kGroup];
  const Offset src_channel = group * shape.src_channels + weight.on[kSrcChannel];
  const Offset dst_channel = group * shape.dst_channels + weight.on[kDstChannel];
  const Offset rows = (Offset)shape.batch * shape.d.dst * shape.h.dst;
  LongSum sum = {0};
  for (Offset row = slice; row < rows; row += slices) {
    const Offset plane = row / shape.h.dst;
    const Offset image = plane / shape.d.dst;
    const Point dst_row = {{image, dst_channel, plane % shape.d.dst, row % shape.h.dst}};
    const Point src_row = {{image, src_channel,
                            SrcPosition(shape.d, dst_row.on[kDepth], weight.on[kTapD]),
                            SrcPosition(shape.h, dst_row.on[kHeight], weight.on[kTapH])}};
    if (!IsInside(src_row.on[kDepth], shape.d.src)) continue;
    if (!IsInside(src_row.on[kHeight], shape.h.src)) continue;
    const Offset src_row_at = OffsetOf(src_layout, src_row);
    const Offset dst_row_at = OffsetOf(dst_layout, dst_row);
    for (int dst_x = 0; dst_x < shape.w.dst; ++dst_x) {
      const Offset src_x = SrcPosition(shape.w, dst_x, weight.on[kTapW]);
      if (!IsInside(src_x, shape.w.src)) continue;
      const Offset src_at = src_row_at + AxisOffset(src_layout, kWidth, src_x);
      const Offset dst_at = dst_row_at + AxisOffset(dst_layout, kWidth, dst_x);
      AddProduct(&sum, LoadSum(A_TYPE, src, src_at) - zero_point, LoadSum(B_TYPE, dst, dst_at));
    }
  }
  return Total(sum);
}

kernel void conv_bwd_weights_plain(global const void* src, global const void* dst, global void* wei,
                                   CONV_SHAPE_PARAMETERS, ORDER_PARAMETERS, int lanes,
                                   EPILOGUE_PARAMETERS) {
  local Sum shares[MAX_THREADS];
  const ConvShape shape = CONV_SHAPE;
  const Epilogue epilogue = EPILOGUE;
  const Layout src_layout = SrcLayout(shape, src_order);
  const Layout wei_layout = WeiLayout(shape, wei_order);
  const Layout dst_layout = DstLayout(shape, dst_order);
  const int lane = (int)get_local_id(0) % lanes;
  const int slice = (int)get_local_id(0) / lanes;
  const int slices = (int)get_local_size(0) / lanes;

  for (Offset first = get_group_id(0) * lanes; first < wei_layout.size;
       first += get_num_groups(0) * lanes) {
    const Offset at = first + lane;
    const Point weight = PointAt(wei_layout, at);
    const bool is_weight = at < wei_layout.size && !IsPadding(wei_layout, weight);
    const Sum share = is_weight ? WeightShare(src, src_layout, dst, dst_layout, shape,
                                              epilogue.a_zero_point, weight, slice, slices)
                                : 0;
    const Sum sum = SumOverSlices(shares, share, lanes);
    if (slice == 0 && is_weight) {
      const Place place = {at, weight.on[kGroup] * ocg + weight.on[kDstChannel], 0};
      Finish(epilogue, sum, wei, place);
    } else if (slice == 0 && at < wei_layout.size) {
      StoreFloat(C_TYPE, wei, at, 0.0f);
    }
  }
}

// One slice's share of the sum over a channel.
INLINE Sum ChannelShare(int type, global const void* data, Layout layout, Offset channel, int slice,
                        int slices) {
  const Offset depth = layout.extents.on[kDepth];
  const Offset height = layout.extents.on[kHeight];
  LongSum sum = {0};
  for (Offset row = slice; row < layout.extents.on[kImage] * depth * height; row += slices) {
    const Offset plane = row / height;
    const Point first = {{plane / depth, channel, plane % depth, row % height}};
    const Offset row_at = OffsetOf(layout, first);
    for (Offset x = 0; x < layout.extents.on[kWidth]; ++x) {
      AddProduct(&sum, LoadSum(type, data, row_at + AxisOffset(layout, kWidth, x)), 1);
    }
  }
  return Total(sum);
}

kernel void conv_bwd_bias_plain(global const void* src, global const void* dst, global void* bias,
                                CONV_SHAPE_PARAMETERS, ORDER_PARAMETERS, int lanes) {
  local Sum shares[MAX_THREADS];
  const ConvShape shape = CONV_SHAPE;
  const int type = BIAS_IS_OVER_SRC ? A_TYPE : B_TYPE;
  global const void* data = BIAS_IS_OVER_SRC ? src : dst;
  const Layout layout =
      BIAS_IS_OVER_SRC ? SrcLayout(shape, src_order) : DstLayout(shape, dst_order);
  const Offset channels = layout.extents.on[kChannel];
  const int lane = (int)get_local_id(0) % lanes;
  const int slice = (int)get_local_id(0) / lanes;
  const int slices = (int)get_local_size(0) / lanes;

  for (Offset first = get_group_id(0) * lanes; first < channels;
       first += get_num_groups(0) * lanes) {
    const Offset channel = first + lane;
    const Sum share =
        channel < channels ? ChannelShare(type, data, layout, channel, slice, slices) : 0;
    const Sum sum = SumOverSlices(shares, share, lanes);
    if (slice == 0 && channel < channels) StoreFloat(BIAS_TYPE, bias, channel, sum);
  }
}
