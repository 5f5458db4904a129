// Forward convolution of CHANNELS input channels. A work-group has STRIPS strips of PIXELS adjacent
// outputs, and LANES threads share out each strip's output channels. A step takes one filter row:
// its weights and each strip's window go through local memory, and the products are fully unrolled,
// so none is spent on padded channels.

// A lane's quads of channels are LANES quads apart, so that adjacent lanes touch adjacent memory.
#define LANE_QUADS (LANE_CHANNELS / 4)
#define TILE_QUADS (LANES * LANE_QUADS)
#define WEIGHT_QUADS (FILTER * CHANNELS * TILE_QUADS)
#define WEIGHT_FETCHES ((WEIGHT_QUADS + THREADS - 1) / THREADS)

// Past the last channel it fetches the last again, for sums that are never stored.
INLINE void FetchWeights(global const void* wei, int filter_row, int first_channel, int channels,
                         Sum4 fetched[WEIGHT_FETCHES]) {
  UNROLL for (int i = 0; i < WEIGHT_FETCHES; ++i) {
    const uint quad = min((uint)get_local_id(0) + i * THREADS, (uint)WEIGHT_QUADS - 1);
    const int row = filter_row * FILTER * CHANNELS + quad / TILE_QUADS;
    const int channel = min(first_channel + 4 * (int)(quad % TILE_QUADS), channels - 4);
    fetched[i] = LoadSum4(B_TYPE, wei, row * channels + channel);
  }
}

INLINE void StoreWeights(const Sum4 fetched[WEIGHT_FETCHES], local Sum4* weights) {
  UNROLL for (int i = 0; i < WEIGHT_FETCHES; ++i) {
    const uint quad = (uint)get_local_id(0) + i * THREADS;
    if (quad < WEIGHT_QUADS) weights[quad] = fetched[i];
  }
}

INLINE void AddFilterRow(local const Sum4* window, local const Sum4* lane_weights,
                         Sum4 sums[PIXELS][LANE_QUADS]) {
  UNROLL for (int c = 0; c < CHANNELS; ++c) {
    UNROLL for (int tap = 0; tap < FILTER; ++tap) {
      UNROLL for (int q = 0; q < LANE_QUADS; ++q) {
        const Sum4 weight = lane_weights[(tap * CHANNELS + c) * TILE_QUADS + q * LANES];
        UNROLL for (int x = 0; x < PIXELS; ++x) {
          const Sum4 input = WindowValue(window, c, x * STRIDE + tap);
          sums[x][q] = MULTIPLY_ADD(input, weight, sums[x][q]);
        }
      }
    }
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void few_channels_fwd(
    global const void* restrict src, global const void* restrict wei, global void* restrict dst,
    CONV_SHAPE_PARAMETERS, PIXEL_TILES_PARAMETERS, int pixel_stride, int channel_stride,
    int channel_blocks, EPILOGUE_PARAMETERS) {
  local Sum4 windows[STRIPS][WINDOW_QUADS];
  local Sum4 weights[WEIGHT_QUADS];
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Epilogue epilogue = EPILOGUE;
  const Source source = {src, pixel_stride, channel_stride, epilogue.a_zero_point};
  const int lane = (uint)get_local_id(0) % LANES;
  const int slot = (uint)get_local_id(0) / LANES;
  const int first_channel = (uint)get_group_id(0) % channel_blocks * 4 * TILE_QUADS;
  const int index = (uint)get_group_id(0) / channel_blocks * STRIPS + slot;
  const PixelTile strip = PixelTileAt(tiles, index);

  Sum4 sums[PIXELS][LANE_QUADS];
  UNROLL for (int i = 0; i < PIXELS * LANE_QUADS; ++i) sums[i / LANE_QUADS][i % LANE_QUADS] = 0;
  FetchedWindow fetched_window;
  Sum4 fetched_weights[WEIGHT_FETCHES];
  FetchWindow(source, shape, strip, 0, 0, lane, &fetched_window);
  FetchWeights(wei, 0, first_channel, ocg, fetched_weights);
  int tap_d = 0;
  int tap_h = 0;
  while (tap_d < kd) {
    StoreWindow(source, &fetched_window, lane, windows[slot]);
    StoreWeights(fetched_weights, weights);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (++tap_h == kh) {
      tap_h = 0;
      ++tap_d;
    }
    if (tap_d < kd) {
      FetchWindow(source, shape, strip, tap_d, tap_h, lane, &fetched_window);
      FetchWeights(wei, tap_d * kh + tap_h, first_channel, ocg, fetched_weights);
    }
    AddFilterRow(windows[slot], weights + lane, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  if (index >= tiles.count) return;
  const int left = strip.column * PIXELS;
  const int first_pixel = ((strip.image * od + strip.plane) * oh + strip.row) * ow + left;
  UNROLL for (int x = 0; x < PIXELS; ++x) {
    UNROLL for (int q = 0; q < LANE_QUADS; ++q) {
      const int channel = first_channel + 4 * (q * LANES + lane);
      if (left + x >= ow || channel >= ocg) continue;
      const Place place = {(first_pixel + x) * ocg + channel, channel, 0};
      Finish4(epilogue, sums[x][q], dst, place);
    }
  }
}
