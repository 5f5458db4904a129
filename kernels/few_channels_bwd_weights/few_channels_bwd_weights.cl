// Partial weight gradients of a convolution of CHANNELS input channels. A thread sums one whole
// filter row for four output channels. A work-group has ROWS filter rows, LANES quads of channels
// and one part of the pixels. A step takes one strip of PIXELS pixels of dst, which goes through
// local memory along with each filter row's window of src.

#define GRADIENT_FETCHES ((PIXELS + ROWS - 1) / ROWS)

// The threads of each filter row fetch every ROWS-th pixel.
INLINE void FetchGradients(global const void* dst, ConvShape shape, PixelTile strip, int slot,
                           int channel, Sum4 fetched[GRADIENT_FETCHES]) {
  const int row = (strip.image * shape.d.dst + strip.plane) * shape.h.dst + strip.row;
  UNROLL for (int i = 0; i < GRADIENT_FETCHES; ++i) {
    const int x = min(strip.column * PIXELS + i * ROWS + slot, shape.w.dst - 1);
    fetched[i] = LoadSum4(B_TYPE, dst, (row * shape.w.dst + x) * shape.dst_channels + channel);
  }
}

// The strip's pixels from `length` on are past the end of their row.
INLINE void StoreGradients(const Sum4 fetched[GRADIENT_FETCHES], int slot, int length,
                           local Sum4* lane_gradients) {
  UNROLL for (int i = 0; i < GRADIENT_FETCHES; ++i) {
    const int x = i * ROWS + slot;
    if (x < PIXELS) lane_gradients[x * LANES] = x < length ? fetched[i] : (Sum4)0;
  }
}

INLINE void AddStrip(local const Sum4* window, local const Sum4* lane_gradients,
                     Sum4 sums[FILTER][CHANNELS]) {
  UNROLL for (int x = 0; x < PIXELS; ++x) {
    const Sum4 gradient = lane_gradients[x * LANES];
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      UNROLL for (int tap = 0; tap < FILTER; ++tap) {
        const Sum4 input = WindowValue(window, c, x * STRIDE + tap);
        sums[tap][c] = MULTIPLY_ADD(input, gradient, sums[tap][c]);
      }
    }
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void few_channels_bwd_weights(
    global const void* restrict src, global const void* restrict dst,
    global Sum4* restrict partials, CONV_SHAPE_PARAMETERS, PIXEL_TILES_PARAMETERS, int pixel_stride,
    int channel_stride, int channel_blocks, int row_blocks, int steps, int zero_point) {
  local Sum4 windows[ROWS][WINDOW_QUADS];
  local Sum4 gradients[PIXELS * LANES];
  const ConvShape shape = CONV_SHAPE;
  const PixelTiles tiles = PIXEL_TILES;
  const Source source = {src, pixel_stride, channel_stride, QUANTIZED ? zero_point : 0};
  const int lane = (uint)get_local_id(0) % LANES;
  const int slot = (uint)get_local_id(0) / LANES;
  const uint group = get_group_id(0);
  const int channel = 4 * (group % channel_blocks * LANES + lane);
  const int filter_row = group / channel_blocks % row_blocks * ROWS + slot;
  const int part = group / channel_blocks / row_blocks;
  // Threads past the last channel or filter row work on the last, and store nothing.
  const int read_channel = min(channel, ocg - 4);
  const int tap_d = min(filter_row / kh, kd - 1);
  const int tap_h = filter_row % kh;

  Sum4 sums[FILTER][CHANNELS];
  UNROLL for (int i = 0; i < FILTER * CHANNELS; ++i) sums[i / CHANNELS][i % CHANNELS] = 0;
  FetchedWindow fetched_window;
  Sum4 fetched_gradients[GRADIENT_FETCHES];
  PixelTile strip = PixelTileAt(tiles, part * steps);
  FetchWindow(source, shape, strip, tap_d, tap_h, lane, &fetched_window);
  FetchGradients(dst, shape, strip, slot, read_channel, fetched_gradients);
  const int end = min((part + 1) * steps, tiles.count);
  for (int index = part * steps; index < end; ++index) {
    StoreWindow(source, &fetched_window, lane, windows[slot]);
    StoreGradients(fetched_gradients, slot, ow - strip.column * PIXELS, gradients + lane);
    barrier(CLK_LOCAL_MEM_FENCE);
    // The branch also keeps compilers from moving the fetches down to where they are used.
    if (index + 1 < end) {
      strip = PixelTileAt(tiles, index + 1);
      FetchWindow(source, shape, strip, tap_d, tap_h, lane, &fetched_window);
      FetchGradients(dst, shape, strip, slot, read_channel, fetched_gradients);
    }
    AddStrip(windows[slot], gradients + lane, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  if (channel >= ocg || filter_row >= kd * kh) return;
  const long first_row = ((long)part * kd * kh + filter_row) * FILTER * CHANNELS;
  UNROLL for (int i = 0; i < FILTER * CHANNELS; ++i) {
    partials[(first_row + i) * (ocg / 4) + channel / 4] = sums[i / CHANNELS][i % CHANNELS];
  }
}
