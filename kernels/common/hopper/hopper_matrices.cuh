// Where the steps of two batches of matrices lie: a matmul's, or a pointwise convolution's.
//
// An operation gives the engine a Problem, a Cursor that walks along k, and the loads of one step.

struct Problem {
  int a_has_batch, b_has_batch;  // 0 where all products share the operand.
};

#define PROBLEM_PARAMETERS int a_has_batch, int b_has_batch
#define PROBLEM \
  { a_has_batch, b_has_batch }

struct Cursor {
  Tile tile;
  int k;
};

// The tile starts at this block's pieces, along operands that lie along k.
INLINE Cursor CursorAt(const Problem&, Tile tile, int step) { return {tile, step * kTileK}; }
INLINE void Advance(const Problem&, Cursor& cursor) { cursor.k += kTileK; }

template <bool kIsAcrossK, bool kMulticasts>
INLINE void LoadPiece(const Source& source, Landing to, int first, int k, int batch) {
  if constexpr (kIsAcrossK) {
    NO_UNROLL for (int line = 0; line < 64 * source.panels; line += 64) {
      LoadBox<kMulticasts>(AtLine(to, line), source.map, first + line, k + source.first_line,
                           batch);
    }
  } else {
    LoadBox<kMulticasts>(to, source.map, k, first, batch);
  }
}

INLINE void LoadA(const Problem& problem, const Cursor& cursor, const Source& source, Landing to) {
  LoadPiece<A_ACROSS_K, (CLUSTER_N > 1)>(source, to, cursor.tile.row, cursor.k,
                                         cursor.tile.product * problem.a_has_batch);
}

INLINE void LoadB(const Problem& problem, const Cursor& cursor, const Source& source, Landing to) {
  LoadPiece<B_ACROSS_K, (CLUSTER_M > 1)>(source, to, cursor.tile.column, cursor.k,
                                         cursor.tile.product * problem.b_has_batch);
}
