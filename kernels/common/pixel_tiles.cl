// Numbers the tiles of pixels of a whole batch, row by row. A kernel lists PIXEL_TILES_PARAMETERS,
// to match "@pixel_tiles_args", and makes
//   const PixelTiles tiles = PIXEL_TILES;

typedef struct {
  int value;
  uint magic;
  int shift;
} Divisor;

#define DIVISOR_PARAMETERS(name) int name##_value, uint name##_magic, int name##_shift
#define DIVISOR(name) \
  { name##_value, name##_magic, name##_shift }

// Leaves the quotient in `*x`, and returns the remainder.
INLINE int DivideInPlace(int* x, Divisor divisor) {
  const int quotient = FastDivide(*x, divisor.magic, divisor.shift);
  const int remainder = *x - quotient * divisor.value;
  *x = quotient;
  return remainder;
}

typedef struct {
  int count;
  Divisor d;
  Divisor h;
  Divisor w;
} PixelTiles;

#define PIXEL_TILES_PARAMETERS                                              \
  int tile_count, DIVISOR_PARAMETERS(tiles_d), DIVISOR_PARAMETERS(tiles_h), \
      DIVISOR_PARAMETERS(tiles_w)
#define PIXEL_TILES \
  { tile_count, DIVISOR(tiles_d), DIVISOR(tiles_h), DIVISOR(tiles_w) }

// Rows and columns count tiles. A tile is one plane deep.
typedef struct {
  int image;
  int plane;
  int row;
  int column;
} PixelTile;

// An index past the end gives the last tile, which is safe to read.
INLINE PixelTile PixelTileAt(PixelTiles tiles, int index) {
  PixelTile tile;
  index = min(index, tiles.count - 1);
  tile.column = DivideInPlace(&index, tiles.w);
  tile.row = DivideInPlace(&index, tiles.h);
  tile.plane = DivideInPlace(&index, tiles.d);
  tile.image = index;
  return tile;
}
