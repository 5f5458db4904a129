// Depthwise convolution, forward or backward-data, with loops over the filter. A thread has TILE_W
// pixels of one row, which share each weight. Backward, they are a stride apart: then they all use
// the same taps, and read adjacent pixels of dst.

kernel WORK_GROUP(THREADS, 1, 1) void depthwise_general(global void* restrict src,
                                                        global const void* restrict wei,
                                                        global void* restrict dst,
                                                        DEPTHWISE_PARAMETERS, EPILOGUE_PARAMETERS) {
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Epilogue epilogue = EPILOGUE;
  const Share share = SHARE;
  const int multiplier = VECTOR == 1 ? ocg : 1;
  const int dst_channels = g * multiplier;
  const int output_channels = BACKWARD ? g : dst_channels;
  const int index = share.group * share.slices + share.slice;
  if (index >= tiles.count || share.channel >= output_channels) return;
  const PixelTile tile = PixelTileAt(tiles, index);
  const int output_step = BACKWARD ? sw : 1;
  const int input_step = BACKWARD ? 1 : sw;
  const int left = tile.column / output_step * output_step * TILE_W + tile.column % output_step;
  // Forward, an output channel reads one input channel. Backward, it reads `multiplier` of them.
  const int input_channel = BACKWARD ? share.channel * multiplier : share.channel / multiplier;
  const int wei_channel = BACKWARD ? input_channel : share.channel;

  Channels sums[TILE_W];
  UNROLL for (int i = 0; i < TILE_W; ++i) sums[i] = 0;
  Plane plane = {BACKWARD ? dst : src,       A_TYPE,
                 epilogue.a_zero_point,      0,
                 InputExtent(shape.h),       InputExtent(shape.w),
                 BACKWARD ? dst_channels : g};
  for (int tap_d = 0; tap_d < kd; ++tap_d) {
    const int z = InputPosition(shape.d, tile.plane, tap_d);
    if (!IsInside(z, InputExtent(shape.d))) continue;
    const Offset plane_index = tile.image * InputExtent(shape.d) + z;
    const Offset plane_at = plane_index * plane.height * plane.width * plane.channels;
    for (int tap_h = 0; tap_h < kh; ++tap_h) {
      const int y = InputPosition(shape.h, tile.row, tap_h);
      if (!IsInside(y, plane.height)) continue;
      for (int tap_w = 0; tap_w < kw; ++tap_w) {
        // The first pixel may read outside the plane while the others read inside.
        const int scaled_x = left + pw - tap_w * spacing_w;
        if (BACKWARD && sw > 1 && scaled_x % sw != 0) continue;
        const int x = !BACKWARD ? SrcPosition(shape.w, left, tap_w)
                      : sw > 1  ? scaled_x / sw
                                : scaled_x;
        const int wei_at = ((tap_d * kh + tap_h) * kw + tap_w) * dst_channels + wei_channel;
        for (int c = 0; c < (BACKWARD ? multiplier : 1); ++c) {
          const Channels weight = LoadChannels(B_TYPE, wei, wei_at + c);
          plane.at = plane_at + input_channel + c;
          UNROLL for (int i = 0; i < TILE_W; ++i) {
            sums[i] = MULTIPLY_ADD(LoadPixel(plane, y, x + i * input_step), weight, sums[i]);
          }
        }
      }
    }
  }

  const int width = OutputExtent(shape.w);
  const Offset row =
      (tile.image * OutputExtent(shape.d) + tile.plane) * OutputExtent(shape.h) + tile.row;
  UNROLL for (int i = 0; i < TILE_W; ++i) {
    const int x = left + i * output_step;
    if (x >= width) continue;
    const Place place = {(row * width + x) * output_channels + share.channel, share.channel, 0};
    FinishChannels(epilogue, sums[i], BACKWARD ? src : dst, place);
  }
}
