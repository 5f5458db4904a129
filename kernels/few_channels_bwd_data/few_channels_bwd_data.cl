// Backward-data convolution onto CHANNELS channels. They are too few to share out, so the LANES
// threads of a strip of PIXELS outputs share out the sum instead: each takes every LANES-th quad of
// dst's channels, for all of the strip's pixels and channels, and they add up at the end. Adjacent
// lanes read adjacent memory, so nothing needs staging.

INLINE Sum AddProducts(Sum sum, Sum4 a, Sum4 b) {
  sum = MULTIPLY_ADD(a.x, b.x, sum);
  sum = MULTIPLY_ADD(a.y, b.y, sum);
  sum = MULTIPLY_ADD(a.z, b.z, sum);
  return MULTIPLY_ADD(a.w, b.w, sum);
}

// One quad of channels of one row of dst, under one filter row.
INLINE void AddFilterRow(global const void* dst, int row_at, int left, Sum zero_point,
                         global const void* wei, int wei_at, ConvShape shape,
                         Sum sums[CHANNELS][PIXELS]) {
  Sum4 inputs[WINDOW(PIXELS)];
  UNROLL for (int i = 0; i < WINDOW(PIXELS); ++i) {
    const int at = row_at + clamp(left + i, 0, shape.w.dst - 1) * shape.dst_channels;
    const Sum4 value = LoadSum4(A_TYPE, dst, at) - zero_point;
    inputs[i] = IsInside(left + i, shape.w.dst) ? value : (Sum4)0;
  }
  UNROLL for (int tap = 0; tap < FILTER; ++tap) {
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      const Sum4 weight = LoadSum4(B_TYPE, wei, wei_at + (tap * CHANNELS + c) * shape.dst_channels);
      UNROLL for (int i = 0; i < PIXELS / STRIDE; ++i) {
        const int x = i * STRIDE + tap % STRIDE;
        sums[c][x] = AddProducts(sums[c][x], inputs[i - tap / STRIDE + REACH], weight);
      }
    }
  }
}

// The first tap from `tap` on that joins a position of src to one inside dst, or else axis.taps.
// Searching apart from the products keeps neighbouring rows, whose taps differ, in step.
INLINE int NextTap(ConvAxis axis, int position, int tap) {
  while (tap < axis.taps && !IsInside(DstPosition(axis, position, tap), axis.dst)) ++tap;
  return tap;
}

kernel WORK_GROUP(THREADS, 1,
                  1) void few_channels_bwd_data(global const void* restrict dst,
                                                global const void* restrict wei,
                                                global void* restrict src, CONV_SHAPE_PARAMETERS,
                                                PIXEL_TILES_PARAMETERS, int pixel_stride,
                                                int channel_stride, EPILOGUE_PARAMETERS) {
  local Sum shares[STRIPS][LANES][PIXELS + 1];
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Epilogue epilogue = EPILOGUE;
  const int lane = (uint)get_local_id(0) % LANES;
  const int slot = (uint)get_local_id(0) / LANES;
  const int index = (int)get_group_id(0) * STRIPS + slot;
  const PixelTile strip = PixelTileAt(tiles, index);
  const int left = TileStart(shape.w, strip.column, PIXELS);

  Sum sums[CHANNELS][PIXELS];
  UNROLL for (int i = 0; i < CHANNELS * PIXELS; ++i) sums[i / PIXELS][i % PIXELS] = 0;
  for (int tap_d = 0; tap_d < kd; ++tap_d) {
    const int z = DstPosition(shape.d, strip.plane, tap_d);
    if (!IsInside(z, od)) continue;
    for (int tap_h = NextTap(shape.h, strip.row, 0); tap_h < kh;
         tap_h = NextTap(shape.h, strip.row, tap_h + 1)) {
      const int y = DstPosition(shape.h, strip.row, tap_h);
      const int row_at = ((strip.image * od + z) * oh + y) * ow * ocg;
      const int wei_at = (tap_d * kh + tap_h) * FILTER * CHANNELS * ocg;
      for (int channel = 4 * lane; channel < ocg; channel += 4 * LANES) {
        AddFilterRow(dst, row_at + channel, WindowStart(shape.w, left), epilogue.a_zero_point, wei,
                     wei_at + channel, shape, sums);
      }
    }
  }

  const int image_at = strip.image * CHANNELS * id * ih * iw;
  const int row_pixel = (strip.plane * ih + strip.row) * iw;
  UNROLL for (int c = 0; c < CHANNELS; ++c) {
    UNROLL for (int x = 0; x < PIXELS; ++x) shares[slot][lane][x] = sums[c][x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int x = lane; x < PIXELS; x += LANES) {
      if (index >= tiles.count || !IsInside(left + x, iw)) continue;
      Sum total = 0;
      UNROLL for (int i = 0; i < LANES; ++i) total += shares[slot][i][x];
      const int at = image_at + (row_pixel + left + x) * pixel_stride + c * channel_stride;
      const Place place = {at, c, 0};
      Finish(epilogue, total, src, place);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
