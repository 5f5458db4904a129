// Partial weight gradients of a depthwise convolution. A work-group has a block of channels, a
// block of TAPS_H x TAPS_W taps and one part of the pixels. In each step, each of its slices takes
// a tile of TILE_H x TILE_W pixels of dst.
//
// Along an axis where the tile is longer than 1, the filter is dense and the stride is STRIDE, so
// its pixels share a window of src. Along any other, the window is just the taps.

#define WINDOW_H ((TILE_H - 1) * STRIDE + TAPS_H)
#define WINDOW_W ((TILE_W - 1) * STRIDE + TAPS_W)

typedef struct {
  int d;
  int h;
  int w;
} Tap;

INLINE void AddTile(Plane src, Plane dst, ConvShape shape, PixelTile tile, Tap first_tap,
                    Channels sums[TAPS_H][TAPS_W]) {
  const int top = tile.row * TILE_H;
  const int left = tile.column * TILE_W;
  Channels gradients[TILE_H][TILE_W];
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int x = 0; x < TILE_W; ++x) gradients[y][x] = LoadPixel(dst, top + y, left + x);
  }
  UNROLL for (int row = 0; row < WINDOW_H; ++row) {
    Channels inputs[WINDOW_W];
    UNROLL for (int i = 0; i < WINDOW_W; ++i) {
      inputs[i] = LoadPixel(src, SrcPosition(shape.h, top, first_tap.h + row),
                            SrcPosition(shape.w, left, first_tap.w + i));
    }
    UNROLL for (int y = 0; y < TILE_H; ++y) {
      const int tap_h = row - y * STRIDE;
      if (!IsInside(tap_h, TAPS_H)) continue;
      UNROLL for (int x = 0; x < TILE_W; ++x) {
        UNROLL for (int tap_w = 0; tap_w < TAPS_W; ++tap_w) {
          sums[tap_h][tap_w] =
              MULTIPLY_ADD(inputs[x * STRIDE + tap_w], gradients[y][x], sums[tap_h][tap_w]);
        }
      }
    }
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void depthwise_bwd_weights(global const void* restrict src,
                                                            global const void* restrict dst,
                                                            global Sum* restrict partials,
                                                            DEPTHWISE_PARAMETERS, int steps,
                                                            int zero_point) {
  local Channels shares[TAPS_W * THREADS];
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Share share = SHARE;
  const int multiplier = VECTOR == 1 ? ocg : 1;
  const int channels = g * multiplier;
  const uint blocks_w = (kw + TAPS_W - 1) / TAPS_W;
  const uint blocks_h = (kh + TAPS_H - 1) / TAPS_H;
  const uint filter_plane = share.group / (blocks_w * blocks_h);
  const Tap first_tap = {filter_plane % kd, share.group / blocks_w % blocks_h * TAPS_H,
                         share.group % blocks_w * TAPS_W};
  const int part = filter_plane / kd;

  Channels sums[TAPS_H][TAPS_W];
  UNROLL for (int i = 0; i < TAPS_H * TAPS_W; ++i) sums[i / TAPS_W][i % TAPS_W] = 0;
  Plane src_plane = {src, A_TYPE, QUANTIZED ? zero_point : 0, 0, ih, iw, g};
  Plane dst_plane = {dst, B_TYPE, 0, 0, oh, ow, channels};
  const int src_channel = share.channel / multiplier;
  const int begin = part * steps * share.slices;
  const int end = share.channel < channels ? min(begin + steps * share.slices, tiles.count) : 0;
  for (int index = begin + share.slice; index < end; index += share.slices) {
    const PixelTile tile = PixelTileAt(tiles, index);
    const int z = SrcPosition(shape.d, tile.plane, first_tap.d);
    if (!IsInside(z, id)) continue;
    src_plane.at = ((Offset)tile.image * id + z) * ih * iw * g + src_channel;
    dst_plane.at = ((Offset)tile.image * od + tile.plane) * oh * ow * channels + share.channel;
    AddTile(src_plane, dst_plane, shape, tile, first_tap, sums);
  }

  // Add the slices up, a row of taps at a time. Each thread now takes single channels.
  const int block_channels = VECTOR << lane_shift;
  global Sum* plane_sums = partials + (long)(part * kd + first_tap.d) * kh * kw * channels;
  UNROLL for (int row = 0; row < TAPS_H; ++row) {
    UNROLL for (int i = 0; i < TAPS_W; ++i) shares[i * THREADS + get_local_id(0)] = sums[row][i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < TAPS_W * block_channels; i += THREADS) {
      const int column = (i >> lane_shift) / VECTOR;
      const int c = i & (block_channels - 1);
      local const Sum* terms = (local const Sum*)(shares + column * THREADS) + c;
      Sum total = 0;
      for (int slice = 0; slice < share.slices; ++slice) total += terms[slice * block_channels];
      const int tap_h = first_tap.h + row;
      const int tap_w = first_tap.w + column;
      if (tap_h < kh && tap_w < kw && share.first_channel + c < channels) {
        plane_sums[(tap_h * kw + tap_w) * channels + share.first_channel + c] = total;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
