// The geometry that all three directions of a tiled convolution share. Images are channels last.
//
// WINDOW_AXES is the number of axes on which a tap may fall into padding: 3; 2, for a problem with
// no depth; or 0, for a filter of one tap that never does.

#define HAS_DEPTH (WINDOW_AXES != 2)

typedef struct {
  int in, out;
  Divisor grid;  // Positions that the product walks: `out`, or one stride phase of `in`.
  Divisor taps;
  int stride;
  int spacing;  // Between taps: the dilation plus 1.
  int pad;
} Axis;

typedef struct {
  int groups, batch;
  Divisor icg, ocg;
  Axis d, h, w;
} Conv;

#define AXIS_PARAMETERS(x)                                                                        \
  int i##x, int o##x, DIVISOR_PARAMETERS(grid_##x), DIVISOR_PARAMETERS(k##x), int s##x, int d##x, \
      int p##x
#define AXIS(x)                                                                       \
  {                                                                                   \
    INPUT_SIZE(i##x), INPUT_SIZE(o##x), INPUT_DIVISOR(grid_##x), LAYER_DIVISOR(k##x), \
        LAYER_SIZE(s##x), LAYER_SIZE(d##x) + 1, LAYER_SIZE(p##x)                      \
  }
#if HAS_DEPTH
#define DEPTH_AXIS AXIS(d)
#else
#define DEPTH_AXIS \
  { 1, 1, CONSTANT_DIVISOR(1), CONSTANT_DIVISOR(1), 1, 1, 0 }
#endif

#define CONV_PARAMETERS                                                                \
  int g, int mb, DIVISOR_PARAMETERS(icg), DIVISOR_PARAMETERS(ocg), AXIS_PARAMETERS(d), \
      AXIS_PARAMETERS(h), AXIS_PARAMETERS(w)
#define CONV                                                                                    \
  {                                                                                             \
    LAYER_SIZE(g), INPUT_SIZE(mb), LAYER_DIVISOR(icg), LAYER_DIVISOR(ocg), DEPTH_AXIS, AXIS(h), \
        AXIS(w)                                                                                 \
  }

INLINE int InputChannels(const Conv* conv) { return conv->groups * conv->icg.value; }
INLINE int OutputChannels(const Conv* conv) { return conv->groups * conv->ocg.value; }

INLINE int TapCount(const Conv* conv) {
  return WINDOW_AXES ? conv->d.taps.value * conv->h.taps.value * conv->w.taps.value : 1;
}

INLINE int GridPixels(const Conv* conv) {
  return conv->batch * conv->d.grid.value * conv->h.grid.value * conv->w.grid.value;
}

INLINE int GroupWeights(const Conv* conv) {
  return TapCount(conv) * conv->icg.value * conv->ocg.value;
}

typedef struct {
  int image, d, h, w;
} Pixel;

INLINE Pixel GridPixel(const Conv* conv, int index) {
  Pixel pixel;
  pixel.w = TakeDigit(&index, conv->w.grid);
  pixel.h = TakeDigit(&index, conv->h.grid);
  pixel.d = TakeDigit(&index, conv->d.grid);
  pixel.image = index;
  return pixel;
}

INLINE Point SrcPoint(const Conv* conv, Reach image, int d, int h, int w, int channel) {
  const Reach pixel = ((image * conv->d.in + d) * conv->h.in + h) * conv->w.in + w;
  const Point point = {pixel * InputChannels(conv) + channel, d, h, w};
  return point;
}

INLINE bool IsWithin(Point point, uint depth, uint height, uint width) {
  if (WINDOW_AXES == 0) return true;
  return (!HAS_DEPTH | ((uint)point.d < depth)) & ((uint)point.h < height) &
         ((uint)point.w < width);
}

INLINE bool IsInsideSrc(const Conv* conv, Point point) {
  return IsWithin(point, conv->d.in, conv->h.in, conv->w.in);
}

// Where in src the window of an output pixel starts.
INLINE Point WindowOrigin(const Conv* conv, int output_pixel) {
  const Pixel pixel = GridPixel(conv, output_pixel);
  return SrcPoint(conv, pixel.image, pixel.d * conv->d.stride - conv->d.pad,
                  pixel.h * conv->h.stride - conv->h.pad, pixel.w * conv->w.stride - conv->w.pad,
                  0);
}

// From a window's origin to one of its elements, which are counted by tap and then by channel.
INLINE Point WindowElement(const Conv* conv, int index) {
  if (WINDOW_AXES == 0) return SrcPoint(conv, 0, 0, 0, 0, index);
  const int channel = TakeDigit(&index, conv->icg);
  const int w = TakeDigit(&index, conv->w.taps);
  const int h = HAS_DEPTH ? TakeDigit(&index, conv->h.taps) : index;
  const int d = HAS_DEPTH ? index : 0;
  return SrcPoint(conv, 0, d * conv->d.spacing, h * conv->h.spacing, w * conv->w.spacing, channel);
}

// A divisor for a count that only the device knows. It serves dividends x with x * count < 2^31.
typedef struct {
  int value;
  uint reciprocal;
} SmallDivisor;

INLINE SmallDivisor MakeSmallDivisor(int count) {
  const SmallDivisor divisor = {count, 0x7fffffffu / max(count, 1) + 1};
  return divisor;
}

INLINE int TakeSmallDigit(int* number, SmallDivisor radix) {
  const int rest = mul_hi(2u * *number, radix.reciprocal);
  const int digit = *number - rest * radix.value;
  *number = rest;
  return digit;
}

// Reorders a reduction over (tap, channel) so that successive steps take the same TILE_K channels
// at successive taps, and so find much of their input in the nearest cache.
INLINE int TapsInnermost(int k, int channels, SmallDivisor taps) {
  int block = (uint)k / TILE_K;
  const int tap = TakeSmallDigit(&block, taps);
  return tap * channels + block * TILE_K + (uint)k % TILE_K;
}
