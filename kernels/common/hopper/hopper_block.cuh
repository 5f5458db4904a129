// A block: its warps, its shared memory, its place in the cluster, and the tiles that it takes.
//
// C = A B is cut into tiles of TILE_M by TILE_N. One thread, the producer, loads steps of A and B
// into a ring of STAGES. TEAMS of CONSUMERS warpgroups multiply them; two teams take turns, so that
// one multiplies while the other writes its tile.
//
// An instruction takes 64 lines of its left operand, a slab, and WIDTH lines of its right one. A is
// on the left unless the kernel SWAPS, which lets a tile have few rows, or any multiple of 16.

// A step's depth, for every type: 128, or 64 or 32 where zeros would fill much of that.
constexpr int kLineBytes = LINE_BYTES;
static_assert(kLineBytes == 128 || !(A_ACROSS_K || B_ACROSS_K));
constexpr int kTileK = kLineBytes / sizeof(Element<A_TYPE>);
constexpr int kSlabBytes = 64 * kLineBytes;
constexpr int kSlabs = (SWAPS ? TILE_N : TILE_M) / (64 * CONSUMERS);  // Of one warpgroup.

constexpr int kTeamThreads = 128 * CONSUMERS;
constexpr int kConsumerWarps = TEAMS * kTeamThreads / 32;
// Registers change hands only between whole warpgroups.
constexpr int kThreads = 32 * kConsumerWarps + (CONSUMER_REGISTERS ? 128 : 32);
constexpr int kProducerRegisters = 40;

// An operand that lies across k is staged in panels of 64 rows or columns, with a line for each k.
constexpr int kPanelsOfA = (TILE_M + 63) / 64;
constexpr int kPanelsOfB = (TILE_N + 63) / 64;
constexpr int kBytesOfA = A_ACROSS_K ? kPanelsOfA * kSlabBytes : TILE_M * kLineBytes;
constexpr int kBytesOfB = B_ACROSS_K ? kPanelsOfB * kSlabBytes : TILE_N * kLineBytes;
constexpr int kStageBytes = kBytesOfA + kBytesOfB;

// Shared memory holds the stages, then the output's patches, and last the barriers: two for each
// stage, and one for each warp's output.
extern __shared__ __align__(1024) unsigned char shared_memory[];
constexpr int kBarriersAt = SHARED_BYTES - 16 * STAGES - 8 * kConsumerWarps;
static_assert(STAGES * kStageBytes <= kBarriersAt);

// Along its first axis a cluster has CLUSTER_M by CLUSTER_N sharers, with adjacent tiles. Those
// that need the same operand each load a piece of it for all. Along the second it has SPLIT_K parts
// of one sum.
constexpr int kSharers = CLUSTER_M * CLUSTER_N;

INLINE int Sharer() { return blockIdx.x % kSharers; }
INLINE int SharerRow() { return blockIdx.x % CLUSTER_M; }
INLINE int SharerColumn() { return blockIdx.x / CLUSTER_M % CLUSTER_N; }
INLINE int Part() { return SPLIT_K > 1 ? blockIdx.y : 0; }
INLINE int RankOf(int sharer, int part) { return part * kSharers + sharer; }
INLINE uint Lane() { return threadIdx.x % 32; }

// Counts in groups of one tile for each sharer.
struct Grid {
  uint tiles;             // In all products.
  uint steps;             // Of a whole sum.
  uint last_band;         // A band is some rows of tiles, and the last may have fewer.
  Divisor product_tiles;  // In one product of a batch, or one group of a convolution.
  Divisor band_tiles, band_rows, last_band_rows;
};

#define GRID_PARAMETERS                                                      \
  uint tiles, uint steps, uint last_band, DIVISOR_PARAMETERS(product_tiles), \
      DIVISOR_PARAMETERS(band_tiles), DIVISOR_PARAMETERS(band_rows),         \
      DIVISOR_PARAMETERS(last_band_rows)
#define GRID                                                                                  \
  {                                                                                           \
    tiles, steps, last_band, DIVISOR(product_tiles), DIVISOR(band_tiles), DIVISOR(band_rows), \
        DIVISOR(last_band_rows)                                                               \
  }

// A block takes the tiles FirstTile(), FirstTile() + TileStride() and so on, and of each the steps
// from FirstStep(grid, Part()).
INLINE uint FirstTile() { return blockIdx.x / kSharers; }
INLINE uint TileStride() { return gridDim.x / kSharers; }
INLINE int FirstStep(const Grid& grid, int part) { return grid.steps * part / SPLIT_K; }
INLINE int StepsOfBlock(const Grid& grid) {
  return FirstStep(grid, Part() + 1) - FirstStep(grid, Part());
}

struct Tile {
  int product, row, column;  // A sharer's may lie wholly outside C.
};

// The tile whose corner is the given element of this one.
INLINE Tile Shifted(Tile tile, int rows, int columns) {
  return {tile.product, tile.row + rows, tile.column + columns};
}

// Tiles go column by column through a band, so that those running together share both operands in
// the cache.
INLINE Tile SelectTile(const Grid& grid, uint index) {
  uint band = TakeDigit(index, grid.product_tiles);
  uint column = TakeDigit(band, grid.band_tiles);
  const Divisor rows = band == grid.last_band ? grid.last_band_rows : grid.band_rows;
  const uint row = band * grid.band_rows.value + TakeDigit(column, rows);
  return {int(index), int(row * CLUSTER_M + SharerRow()) * TILE_M,
          int(column * CLUSTER_N + SharerColumn()) * TILE_N};
}

// The copy engine fills in zeros about four times as slowly as it loads. So a tile's lines beyond
// the edge of C are not loaded at all, and their stale contents reach only sums that nobody stores.
struct Maps {
  const TensorMap* whole;
  const TensorMap* edge;  // Its box has the lines of the last piece. Unused across k.
};

// One operand's part in a tile's loads.
struct Source {
  const TensorMap* map;  // For this block's piece; null if that lies beyond the edge.
  int first_line;        // Of that piece, in the stage.
  int panels;            // Across k, those before the edge.
  int bytes;             // What all sharers together load in a step.
};

// `left` counts the rows or columns of C from the tile's first one.
template <bool kIsAcrossK, int kTile, int kPieces>
INLINE Source SourceOf(Maps maps, int piece, int left) {
  constexpr int kPieceLines = (kIsAcrossK ? kTileK : kTile) / kPieces;
  const int first_line = piece * kPieceLines;
  const int inside = max(0, min(left, kTile)), panels = (inside + 63) / 64;
  if (kIsAcrossK) return {maps.whole, first_line, panels, panels * kSlabBytes};
  const TensorMap* map = inside >= first_line + kPieceLines ? maps.whole : maps.edge;
  return {inside > first_line ? map : nullptr, first_line, 0, inside * kLineBytes};
}

INLINE Landing AtLine(Landing landing, int line) {
  return {landing.address + line * kLineBytes, landing.barrier, landing.blocks};
}
