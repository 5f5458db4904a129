// In a network, weights come from memory. While the previous kernel ends, the idle consumers fetch
// them into the second-level cache, a piece at a time.

#define WEIGHTS_PARAMETERS const unsigned char *weights, uint pieces, uint piece_bytes

// One thread of each consumer warp calls it.
INLINE void FetchWeights(WEIGHTS_PARAMETERS, uint warp) {
  const uint blocks = gridDim.x * SPLIT_K;
  NO_UNROLL for (uint piece = warp * blocks + Part() * gridDim.x + blockIdx.x; piece < pieces;
                 piece += kConsumerWarps * blocks) {
    FetchIntoCache(weights + piece * piece_bytes, piece_bytes);
  }
}
