// Depthwise convolution, forward or backward-data. A thread has TILE_H x TILE_W pixels, and walks
// down their window one row at a time.

INLINE void AddPlane(Plane plane, int top, int left, global const void* wei, int wei_at,
                     Channels sums[TILE_H][TILE_W]) {
  UNROLL for (int row = 0; row < WINDOW(TILE_H); ++row) {
    Channels inputs[WINDOW(TILE_W)];
    UNROLL for (int i = 0; i < WINDOW(TILE_W); ++i) {
      inputs[i] = LoadPixel(plane, top + row, left + i);
    }
    UNROLL for (int y = 0; y < TILE_H; ++y) {
      const int tap_h = TapBetween(row, y);
      if (!IsInside(tap_h, FILTER)) continue;
      Channels weights[FILTER];
      UNROLL for (int tap_w = 0; tap_w < FILTER; ++tap_w) {
        weights[tap_w] =
            LoadChannels(B_TYPE, wei, wei_at + (tap_h * FILTER + tap_w) * plane.channels);
      }
      UNROLL for (int i = 0; i < WINDOW(TILE_W); ++i) {
        UNROLL for (int x = 0; x < TILE_W; ++x) {
          const int tap_w = TapBetween(i, x);
          if (IsInside(tap_w, FILTER)) {
            sums[y][x] = MULTIPLY_ADD(inputs[i], weights[tap_w], sums[y][x]);
          }
        }
      }
    }
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void depthwise(global void* restrict src,
                                                global const void* restrict wei,
                                                global void* restrict dst, DEPTHWISE_PARAMETERS,
                                                EPILOGUE_PARAMETERS) {
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Epilogue epilogue = EPILOGUE;
  const Share share = SHARE;
  const int index = share.group * share.slices + share.slice;
  if (index >= tiles.count || share.channel >= g) return;
  const PixelTile tile = PixelTileAt(tiles, index);
  const int top = TileStart(shape.h, tile.row, TILE_H);
  const int left = TileStart(shape.w, tile.column, TILE_W);

  Channels sums[TILE_H][TILE_W];
  UNROLL for (int i = 0; i < TILE_H * TILE_W; ++i) sums[i / TILE_W][i % TILE_W] = 0;
  Plane plane = {BACKWARD ? dst : src, A_TYPE, epilogue.a_zero_point, 0, InputExtent(shape.h),
                 InputExtent(shape.w), g};
  for (int tap_d = 0; tap_d < kd; ++tap_d) {
    const int z = InputPosition(shape.d, tile.plane, tap_d);
    if (!IsInside(z, InputExtent(shape.d))) continue;
    const Offset plane_index = tile.image * InputExtent(shape.d) + z;
    plane.at = plane_index * plane.height * plane.width * g + share.channel;
    AddPlane(plane, WindowStart(shape.h, top), WindowStart(shape.w, left), wei,
             tap_d * FILTER * FILTER * g + share.channel, sums);
  }

  const int height = OutputExtent(shape.h);
  const int width = OutputExtent(shape.w);
  const int first_row = (tile.image * OutputExtent(shape.d) + tile.plane) * height;
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int x = 0; x < TILE_W; ++x) {
      if (!IsInside(top + y, height) || !IsInside(left + x, width)) continue;
      const Offset pixel = (first_row + top + y) * width + left + x;
      const Place place = {pixel * g + share.channel, share.channel, 0};
      FinishChannels(epilogue, sums[y][x], BACKWARD ? src : dst, place);
    }
  }
}
