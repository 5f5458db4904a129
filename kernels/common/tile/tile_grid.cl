// Numbers the tiles of C.

typedef struct {
  Divisor product_tiles;  // In one product of the batch.
  Divisor band_tiles;     // In BAND rows of tiles.
  int tiles_m;
} Grid;

#define GRID_PARAMETERS \
  DIVISOR_PARAMETERS(product_tiles), DIVISOR_PARAMETERS(band_tiles), int tiles_m
#define GRID \
  { DIVISOR(product_tiles), DIVISOR(band_tiles), tiles_m }

typedef struct {
  int first_row, first_column;
} Tile;

// Also selects the tile's product. Tiles go column by column through a band of BAND rows, so that
// those running together share both operands in the cache.
INLINE Tile SelectTile(Problem* problem, Grid grid, int index) {
  int band = TakeDigit(&index, grid.product_tiles);
  SelectProduct(problem, index);
  const uint within = TakeDigit(&band, grid.band_tiles);
  const uint rows = BAND == 1 ? 1 : min(BAND, grid.tiles_m - band * BAND);
  const Tile tile = {(band * BAND + within % rows) * TILE_M, within / rows * TILE_N};
  return tile;
}
