// In a network, weights come from memory. While the previous kernel ends, the idle consumers fetch
// them into the second-level cache. Of large weights they fetch pieces at even distances, so that
// every block gains alike.

struct Weights {
  const unsigned char* data;
  uint pieces, piece_bytes;
  Offset distance;
};

#define WEIGHTS_PARAMETERS \
  const unsigned char *weights, uint pieces, uint piece_bytes, Offset piece_distance
#define WEIGHTS \
  { weights, pieces, piece_bytes, piece_distance }

// One thread of each consumer warp calls it.
INLINE void FetchWeights(const Weights& weights, uint warp) {
  const uint blocks = gridDim.x * SPLIT_K;
  NO_UNROLL for (uint piece = warp * blocks + Part() * gridDim.x + blockIdx.x;
                 piece < weights.pieces; piece += kConsumerWarps * blocks) {
    FetchIntoCache(weights.data + piece * weights.distance, weights.piece_bytes);
  }
}
