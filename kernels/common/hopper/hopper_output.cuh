// Where sums lie in the output. hopper_patches.cuh and hopper_split.cuh each define BeginTile,
// WriteTile and EndOutput. A RAGGED output has rows that are not aligned to 16 bytes.

struct Output {
  const TensorMap* map;          // Null unless patches are stored through it.
  const TensorMap* operand_map;  // Of the staged post-op's operand, with the same box.
  Element<C_TYPE>* data;
  int m, n;
  Offset row_stride, product_stride;
  int product_channels;  // Those of a group, where the products are a convolution's groups; else 0.
};

#define MAPS_OUTPUT (SPLIT_K == 1 && !RAGGED)
#if STAGED_POST_OP >= 0
#define OUTPUT_MAP_PARAMETERS MAP_PARAMETER(c_map), MAP_PARAMETER(operand_map),
#define OUTPUT_MAPS &c_map, &operand_map
#elif MAPS_OUTPUT
#define OUTPUT_MAP_PARAMETERS MAP_PARAMETER(c_map),
#define OUTPUT_MAPS &c_map, nullptr
#else
#define OUTPUT_MAP_PARAMETERS
#define OUTPUT_MAPS nullptr, nullptr
#endif
#define OUTPUT_PARAMETERS                                                     \
  OUTPUT_MAP_PARAMETERS Element<C_TYPE>*c, int m, int n, Offset c_row_stride, \
      Offset c_product_stride, int product_channels
#define OUTPUT \
  { OUTPUT_MAPS, c, m, n, c_row_stride, c_product_stride, product_channels }

// As Shifted, by lines of the left and right operands.
INLINE Tile ShiftedByLines(Tile tile, int left, int right) {
  return SWAPS ? Shifted(tile, right, left) : Shifted(tile, left, right);
}

// Where this lane's first sum lies, given the corner of its warp's.
INLINE Tile FirstOfLane(Tile corner) { return ShiftedByLines(corner, Lane() / 4, Lane() % 4 * 2); }

// Where a sum lies, relative to the lane's first.
INLINE Tile StepToSum(int sum) {
  return ShiftedByLines({}, sum / 2 % 2 * 8, sum / 4 * 8 + sum % 2);
}

// The place of an element at a constant `step` from `first`. In this form the steps along a row
// become offsets in the instructions. A row outside C is read as the last.
INLINE Place PlaceOf(const Output& output, Tile first, Tile step) {
  const int row = min(first.row + step.row, output.m - 1);
  const Offset at = first.product * output.product_stride + row * output.row_stride + first.column;
  const Offset channel = first.product * output.product_channels + first.column;
  return {at + step.column, CHANNELS_ARE_ROWS ? row : channel + step.column, row, output.n,
          step.column < output.n - first.column};
}

template <int kLanes>
INLINE void StoreIfInside(const Output& output, Tile first, Tile step, Results<kLanes> results) {
  const Offset at =
      first.product * output.product_stride + first.row * output.row_stride + first.column;
  StoreIf(step.row < output.m - first.row && step.column < output.n - first.column,
          (Results<kLanes>*)(output.data + at + step.row * output.row_stride + step.column),
          results);
}

// Two successive sums are in adjacent columns, unless the operands are swapped.
constexpr int kLanes = SWAPS || RAGGED ? 1 : 2;

// `warp` counts within the team. Of a split, only the first part gets the bias.
INLINE void StartAtBias(const Output& output, const Epilogue& epilogue, Tile tile, uint warp,
                        Sums& sums) {
  constexpr bool kChannelsAreLeft = SWAPS != CHANNELS_ARE_ROWS;
  UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
    const Tile first = FirstOfLane(ShiftedByLines(tile, FirstLeftLine(warp, slab), 0));
    UNROLL for (int sum = 0; sum < WIDTH / 2; sum += kLanes) {
      // The earliest of this thread's sums in the same channel.
      const Sum* earliest = kChannelsAreLeft ? sums[slab] + (sum & 2) : sums[0] + (sum & ~2);
      Place place = PlaceOf(output, first, StepToSum(sum));
      place.exists &= Part() == 0;
      float bias[kLanes] = {};
      if (earliest == sums[slab] + sum) {
        WithOperand<ADDED_BIAS_TYPE, PER_CHANNEL>(bias, epilogue.bias, place, Instead);
      } else {
        UNROLL for (int i = 0; i < kLanes; ++i) bias[i] = earliest[i];
      }
      UNROLL for (int i = 0; i < kLanes; ++i) sums[slab][sum + i] = bias[i];
    }
    PinSums(sums[slab]);
  }
}

// Counts the bytes that a warp receives for its output: a staged operand, or other parts' sums.
INLINE uint Received(uint warp) { return Filled(2 * STAGES + warp); }

INLINE void CreateOutputBarriers() {
  if (STAGED_POST_OP >= 0 || SPLIT_K > 1) {
    UNROLL for (int warp = 0; warp < kConsumerWarps; ++warp) CreateBarrier(Received(warp), 1);
  }
}
