// A block has TILE_H by TILE_W outputs of TILE_CHANNELS channels. One copy brings all their inputs
// into shared memory, with zeros for the padding, so the arithmetic tests no bounds. A thread has
// two adjacent channels of PATCH_H by PATCH_W outputs.

constexpr int kPairs = TILE_CHANNELS / 2;
constexpr int kPatchInputs = (PATCH_W - 1) * STRIDE + FILTER;  // In one row.
using Pair = Run<Element<A_TYPE>, 2>;
using Sums = float[PATCH_H][PATCH_W][2];

extern __shared__ __align__(128) unsigned char shared_memory[];

// Reads this thread's channels of successive pixels or taps.
template <int kCount>
INLINE void ReadRow(const Pair* first, float (&row)[kCount][2]) {
  UNROLL for (int i = 0; i < kCount; ++i) {
    const Pair pair = first[i * kPairs];
    UNROLL for (int c = 0; c < 2; ++c) row[i][c] = ToFloat<A_TYPE>(pair.lanes[c]);
  }
}

INLINE void AddFilterRow(const Pair* window, const Pair* filter_row, Sums& sums) {
  float weights[FILTER][2];
  ReadRow(filter_row, weights);
  UNROLL for (int y = 0; y < PATCH_H; ++y) {
    float inputs[kPatchInputs][2];
    ReadRow(window + y * STRIDE * WINDOW_W * kPairs, inputs);
    UNROLL for (int tap = 0; tap < FILTER; ++tap) {
      UNROLL for (int x = 0; x < PATCH_W; ++x) {
        UNROLL for (int c = 0; c < 2; ++c) sums[y][x][c] +=
            inputs[x * STRIDE + tap][c] * weights[tap][c];
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    depthwise(MAP_PARAMETER(window_map), MAP_PARAMETER(filters_map), Element<C_TYPE>* dst,
              int channels, int oh, int ow, int ph, int pw, DIVISOR_PARAMETERS(channel_blocks),
              DIVISOR_PARAMETERS(tiles_w), DIVISOR_PARAMETERS(tiles_h), EPILOGUE_PARAMETERS) {
  const Epilogue epilogue = EPILOGUE;
  uint image = blockIdx.x;
  const int first_channel = TakeDigit(image, DIVISOR(channel_blocks)) * TILE_CHANNELS;
  const int left = TakeDigit(image, DIVISOR(tiles_w)) * TILE_W;
  const int top = TakeDigit(image, DIVISOR(tiles_h)) * TILE_H;
  const uint start = AddressOf(shared_memory), filled = start + BARRIER_AT;
  if (threadIdx.x == 0) {
    PrefetchMap(&window_map);
    PrefetchMap(&filters_map);
    CreateBarrier(filled, 1);
    PublishBarriers();
  }
  __syncthreads();
  AwaitPreviousKernel();
  AdmitNextKernel();
  if (threadIdx.x == 0) {
    ArriveExpecting(filled, (WINDOW_H * WINDOW_W + FILTER * FILTER) * kPairs * sizeof(Pair));
    LoadBox<false>({start + WEIGHTS_AT, filled}, &filters_map, first_channel, 0, 0);
    LoadBox<false>({start, filled}, &window_map, first_channel, left * STRIDE - pw,
                   top * STRIDE - ph, image);
  }

  const int pair = threadIdx.x % kPairs, channel = first_channel + 2 * pair;
  const int patch_x = threadIdx.x / kPairs % (TILE_W / PATCH_W) * PATCH_W;
  const int patch_y = threadIdx.x / kPairs / (TILE_W / PATCH_W) * PATCH_H;
  const int rows = oh - top - patch_y, columns = ow - left - patch_x;
  // The first thread stays, so shared memory outlives the copies.
  if (channel >= channels || rows <= 0 || columns <= 0) return;
  float initial[2] = {};
  if constexpr (kSumsStartAtBias) {
    WithOperand<ADDED_BIAS_TYPE, PER_CHANNEL>(initial, epilogue.bias,
                                              {.channel = channel, .exists = true}, Instead);
  }
  Sums sums;
  UNROLL for (int i = 0; i < PATCH_H * PATCH_W; ++i) {
    UNROLL for (int c = 0; c < 2; ++c) sums[i / PATCH_W][i % PATCH_W][c] = initial[c];
  }

  const Pair* window =
      (const Pair*)shared_memory + (patch_y * WINDOW_W + patch_x) * STRIDE * kPairs + pair;
  const Pair* filters = (const Pair*)(shared_memory + WEIGHTS_AT) + pair;
  AwaitPhase(filled, 0);
  // Unrolled, a large filter's code would not fit the instruction cache.
#pragma unroll(FILTER <= 3 ? FILTER : 1)
  for (int row = 0; row < FILTER; ++row)
    AddFilterRow(window + row * WINDOW_W * kPairs, filters + row * FILTER * kPairs, sums);

  const Offset first_pixel = ((Offset)image * oh + top + patch_y) * ow + left + patch_x;
  UNROLL for (int y = 0; y < PATCH_H; ++y) {
    UNROLL for (int x = 0; x < PATCH_W; ++x) {
      const Place place = {.at = (first_pixel + (Offset)y * ow + x) * channels + channel,
                           .channel = channel,
                           .exists = y < rows && x < columns};
      StoreIf(place.exists, (Results<2>*)(dst + place.at),
              Finish<2>(epilogue, sums[y][x], dst, place));
    }
  }
}
