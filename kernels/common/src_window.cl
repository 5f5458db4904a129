// Stages the window of src that a strip of PIXELS outputs reads under one filter row. LANES threads
// fetch it into registers a step ahead, and then store it with one line for each channel, so that
// it can be read back 16 bytes at a time.

#define QUADS(count) (((count) + 3) / 4)
#define LINE_QUADS QUADS(WINDOW(PIXELS))
// An odd pitch puts the windows of neighbouring threads in different banks.
#define WINDOW_QUADS (CHANNELS * LINE_QUADS | 1)
#define WINDOW_FETCHES ((4 * LINE_QUADS + LANES - 1) / LANES)

typedef struct {
  global const void* data;
  int pixel_stride;
  int channel_stride;
  Sum zero_point;
} Source;

// Nothing may look at a fetched value before it is stored, or the thread would wait for the load.
typedef struct {
  Sum values[WINDOW_FETCHES][CHANNELS];
  bool is_inside[WINDOW_FETCHES];
} FetchedWindow;

INLINE void FetchWindow(Source source, ConvShape shape, PixelTile strip, int tap_d, int tap_h,
                        int lane, FetchedWindow* fetched) {
  const int z = SrcPosition(shape.d, strip.plane, tap_d);
  const int y = SrcPosition(shape.h, strip.row, tap_h);
  const bool row_is_inside = IsInside(z, shape.d.src) & IsInside(y, shape.h.src);
  const int image_at = strip.image * CHANNELS * shape.d.src * shape.h.src * shape.w.src;
  const int row_pixel = row_is_inside ? (z * shape.h.src + y) * shape.w.src : 0;
  UNROLL for (int i = 0; i < WINDOW_FETCHES; ++i) {
    const int x = WindowStart(shape.w, strip.column * PIXELS) + i * LANES + lane;
    const int at = image_at + (row_pixel + clamp(x, 0, shape.w.src - 1)) * source.pixel_stride;
    fetched->is_inside[i] = row_is_inside & IsInside(x, shape.w.src);
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      fetched->values[i][c] = LoadSum(A_TYPE, source.data, at + c * source.channel_stride);
    }
  }
}

INLINE void StoreWindow(Source source, const FetchedWindow* fetched, int lane, local Sum4* window) {
  UNROLL for (int i = 0; i < WINDOW_FETCHES; ++i) {
    const int x = i * LANES + lane;
    if (x >= 4 * LINE_QUADS) continue;
    UNROLL for (int c = 0; c < CHANNELS; ++c) {
      ((local Sum*)(window + c * LINE_QUADS))[x] =
          fetched->is_inside[i] ? fetched->values[i][c] - source.zero_point : 0;
    }
  }
}

// Element `x` of a channel's line. With a constant `x`, reads of one quad merge into one load.
INLINE Sum WindowValue(local const Sum4* window, int channel, int x) {
  const Sum4 quad = window[channel * LINE_QUADS + x / 4];
  return x % 4 == 0 ? quad.x : x % 4 == 1 ? quad.y : x % 4 == 2 ? quad.z : quad.w;
}
