// Along one axis, a tile of adjacent outputs reads a window of adjacent inputs. With FILTER dense
// taps and a constant STRIDE, the tap between any two is known at compile time, so a thread loads
// each input once and keeps it in a register.
//
// With BACKWARD, the outputs are src and the inputs dst. A tile must then be whole strides long.

#if BACKWARD

// How many inputs before a tile's own reach into it.
#define REACH ((FILTER - 1) / STRIDE)
#define WINDOW(tile) ((tile) / STRIDE + REACH)

// It is no tap unless in [0, FILTER).
INLINE int TapBetween(int input, int output) { return output - (input - REACH) * STRIDE; }

// Tiles start where tap 0 lands, so the first may start `padding` mod STRIDE before the tensor.
INLINE int TileStart(ConvAxis axis, int index, int tile) {
  return index * tile - (axis.padding % STRIDE + STRIDE) % STRIDE;
}

INLINE int WindowStart(ConvAxis axis, int tile_start) {
  return (tile_start + axis.padding) / STRIDE - REACH;
}

#else

#define WINDOW(tile) (STRIDE * (tile) + FILTER - STRIDE)

INLINE int TapBetween(int input, int output) { return input - output * STRIDE; }
INLINE int TileStart(ConvAxis axis, int index, int tile) { return index * tile; }
INLINE int WindowStart(ConvAxis axis, int tile_start) { return tile_start * STRIDE - axis.padding; }

#endif
