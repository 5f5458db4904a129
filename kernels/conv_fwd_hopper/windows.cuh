// Where the steps of a forward convolution's operands lie, channels last, in one or two dimensions.
//
// A row of A is an output pixel, and a step is up to kTileK input channels of one tap. The source's
// im2col map supplies the strides, the wrap to the next row and image, and the padding. Each group
// is a product; groups need whole steps of channels, or a step would read its neighbour's.
//
// With CHANNELS_ARE_ROWS the output is channels first: each image is a product, with the filters as
// A and its windows as B.

struct Problem {
  uint icg;
  Divisor tap_steps, kw, oh, ow;
  int sh, sw, ph, pw;
  int tap_stride_h, tap_stride_w;  // 1 without dilation.
};

#define PROBLEM_PARAMETERS                                                                 \
  uint icg, DIVISOR_PARAMETERS(tap_steps), DIVISOR_PARAMETERS(kw), DIVISOR_PARAMETERS(oh), \
      DIVISOR_PARAMETERS(ow), int sh, int sw, int ph, int pw, int tap_stride_h, int tap_stride_w
#define PROBLEM                                                                                   \
  {                                                                                               \
    icg, DIVISOR(tap_steps), DIVISOR(kw), DIVISOR(oh), DIVISOR(ow), sh, sw, ph, pw, tap_stride_h, \
        tap_stride_w                                                                              \
  }

struct Cursor {
  int group, filter;
  int image, y, x;  // The corner of the first window that this block loads.
  uint tap_y, tap_x, channel;
};

INLINE Cursor CursorAt(const Problem& problem, Tile tile, uint step) {
  Cursor cursor = CHANNELS_ARE_ROWS ? Cursor{0, tile.row} : Cursor{tile.product, tile.column};
  uint pixel = CHANNELS_ARE_ROWS ? tile.column : tile.row;
  cursor.x = TakeDigit(pixel, problem.ow) * problem.sw - problem.pw;
  cursor.y = TakeDigit(pixel, problem.oh) * problem.sh - problem.ph;
  cursor.image = CHANNELS_ARE_ROWS ? tile.product : pixel;
  cursor.channel = TakeDigit(step, problem.tap_steps) * kTileK;
  cursor.tap_x = TakeDigit(step, problem.kw);
  cursor.tap_y = step;
  return cursor;
}

INLINE void Advance(const Problem& problem, Cursor& cursor) {
  cursor.channel += kTileK;
  if (cursor.channel >= problem.icg) cursor.channel = 0, ++cursor.tap_x;
  if (cursor.tap_x == problem.kw.value) cursor.tap_x = 0, ++cursor.tap_y;
}

template <bool kMulticasts>
INLINE void LoadWindows(const Problem& problem, const Cursor& cursor, const Source& source,
                        Landing to) {
  LoadPixels<kMulticasts>(to, source.map, cursor.group * problem.icg + cursor.channel, cursor.x,
                          cursor.y, cursor.image, cursor.tap_x * problem.tap_stride_w,
                          cursor.tap_y * problem.tap_stride_h);
}

template <bool kMulticasts>
INLINE void LoadFilters(const Problem& problem, const Cursor& cursor, const Source& source,
                        Landing to) {
  const int tap = cursor.tap_y * problem.kw.value + cursor.tap_x;
  LoadBox<kMulticasts>(to, source.map, cursor.channel, tap, cursor.filter, cursor.group);
}

INLINE void LoadA(const Problem& problem, const Cursor& cursor, const Source& source, Landing to) {
  if (CHANNELS_ARE_ROWS) return LoadFilters<(CLUSTER_N > 1)>(problem, cursor, source, to);
  LoadWindows<(CLUSTER_N > 1)>(problem, cursor, source, to);
}

INLINE void LoadB(const Problem& problem, const Cursor& cursor, const Source& source, Landing to) {
  if (CHANNELS_ARE_ROWS) return LoadWindows<(CLUSTER_M > 1)>(problem, cursor, source, to);
  LoadFilters<(CLUSTER_M > 1)>(problem, cursor, source, to);
}
