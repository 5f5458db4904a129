// A work-group's passes over a block of channels and positions. It follows bnorm.cl and
// bnorm_vectors.cl.
//
// Threads form ROWS rows of LANES, and each row takes one item at a time.
//   Channels last   An item is a position, and each lane has VECTOR channels of it.
//   Channels first  The block is one channel, and an item is an aligned vector of one of its
//                   planes. If RAGGED, vectors at a plane's ends also hold other channels'
//                   elements.
// Thread i is also the owner of the block's channel i, and does its scalar work.

#define ROWS (THREADS / LANES)
#define SLOTS (CHANNELS_LAST ? VECTOR : 1)  // Channels of a thread.
#define BLOCK (LANES * SLOTS)
#define STEP (ROWS * BATCH)
#define SLOT_OF(element) (CHANNELS_LAST ? (element) : 0)

// Threads that add their sums without local memory, and the shares that are left for it.
#define TEAM (NVIDIA_VERSION ? 32 : LANES)
#define SHARES (THREADS / TEAM)
#define FEW_SHARES (SHARES < 32 ? SHARES : 32)

#define BLOCK_PARAMETERS                                                               \
  int channels, int plane, int items, int part_items, int windows, uint windows_magic, \
      int windows_shift, int last_vector, int sample_step
#define BLOCK_ARGUMENTS                                                                   \
  channels, plane, items, part_items, windows, windows_magic, windows_shift, last_vector, \
      sample_step

typedef struct {
  float shares[SHARES * 2 * BLOCK];
  float centres[BLOCK];
  float gains[BLOCK];
  float offsets[BLOCK];
  float slopes[BLOCK];
} __attribute__((aligned(16))) Board;

typedef struct {
  int first;  // The group's items.
  int end;
  int channel;  // This thread's first.
  int owned;    // The channel that this thread owns, if `is_owner`.
  bool is_owner;
  int channels;
  int plane;
  int windows;  // Items in a plane.
  uint windows_magic;
  int windows_shift;
  int last_vector;
  int sample_step;
} Block;

// A thread's items of one step.
typedef struct {
  Packed src[BATCH];
  Packed second[BATCH];
  Packed mask[BATCH];
} Batch;

// Where an item lies, and a bit for each of its elements that belongs to the thread.
typedef struct {
  uint at;
  uint live;
} Spot;

INLINE Block MakeBlock(int part, BLOCK_PARAMETERS) {
  const int thread = get_local_id(0);
  const int first_channel = get_group_id(0) * BLOCK;
  const int first = part * part_items;
  const Block block = {first,
                       first + min(part_items, items - first),
                       first_channel + thread % LANES * SLOTS,
                       first_channel + thread,
                       thread < min(BLOCK, channels - first_channel),
                       channels,
                       plane,
                       windows,
                       windows_magic,
                       windows_shift,
                       last_vector,
                       sample_step};
  return block;
}

// Items beyond the block get a valid address too, so that loads need no branches.
INLINE Spot SpotOf(const Block* block, int step_start, int index) {
  const int wanted = step_start + index * ROWS + (int)get_local_id(0) / LANES;
  const int item = min(wanted, block->end - 1);
  Spot spot = {0, wanted < block->end ? ALL_LIVE : 0};
  if (CHANNELS_LAST) {
    spot.at = item * block->channels + min(block->channel, block->channels - VECTOR);
    if (block->channel >= block->channels) spot.live = 0;
    return spot;
  }
  const int image = FastDivide(item, block->windows_magic, block->windows_shift);
  const int start = (image * block->channels + block->channel) * block->plane;
  const int at = (RAGGED ? start & -VECTOR : start) + (item - image * block->windows) * VECTOR;
  if (RAGGED) {
    const uint before_end = (1u << clamp(start + block->plane - at, 0, VECTOR)) - 1;
    spot.live &= before_end & (ALL_LIVE << max(start - at, 0));
  }
  spot.at = RAGGED ? min(at, block->last_vector) : at;
  return spot;
}

INLINE void LoadBatch(const Norm* norm, const Block* block, int step_start, bool with_src,
                      bool with_second, Batch* batch) {
  UNROLL for (int i = 0; i < BATCH; ++i) {
    const uint at = SpotOf(block, step_start, i).at;
    if (with_src) batch->src[i] = LoadPacked(norm->src, at, TYPE_SIZE(TYPE));
    if (with_second) batch->second[i] = LoadPacked(norm->second, at, TYPE_SIZE(TYPE));
    if (with_second && BACKWARD && MASKED) batch->mask[i] = LoadPacked(norm->mask, at, 1);
  }
}

INLINE void LoadForSums(const Norm* norm, const Block* block, int step_start, Batch* batch) {
  LoadBatch(norm, block, step_start, true, BACKWARD, batch);
}

INLINE void LoadForResults(const Norm* norm, const Block* block, int step_start, Batch* batch) {
  LoadBatch(norm, block, step_start, true, BACKWARD || FUSED_ADD, batch);
}

INLINE float SecondOf(const Batch* batch, int index, int element) {
  if (BACKWARD && MASKED && (BitsOf(batch->mask[index], element, 1) & 255) == 0) return 0.0f;
  return ValueOf(batch->second[index], element);
}

INLINE int LastStepStart(const Block* block) {
  return block->first + (uint)(block->end - block->first - 1) / STEP * STEP;
}

// Where statistics are to be computed, the centre is the median of three of the channel's values.
// All groups find the same one, so their sums can simply be added.
INLINE Channel ReadOwnedChannel(const Norm* norm, const Block* block) {
  Channel channel = {0.0f, 0.0f, 0.0f, 0.0f};
  if (!block->is_owner) return channel;
  channel = ReadChannel(norm, block->owned);
  if (READS_STATISTICS) return channel;
  float samples[3];
  UNROLL for (int i = 0; i < 3; ++i) {
    const int at = block->owned * (CHANNELS_LAST ? 1 : block->plane) + i * block->sample_step;
    samples[i] = LoadFloat(TYPE, norm->src, at);
  }
  channel.centre =
      fmax(fmin(samples[0], samples[1]), fmin(fmax(samples[0], samples[1]), samples[2]));
  return channel;
}

#if NVIDIA_VERSION
INLINE float FromPartner(float value, int distance) {
  float other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                   : "=f"(other)
                   : "f"(value), "r"(distance));
  return other;
}
#endif

// Adds up the first `count` shares of the thread's own channel.
INLINE float2 AddShares(local const Board* board, int count) {
  float2 total = 0.0f;
  const int thread = get_local_id(0);
  if (thread >= BLOCK) return total;
  UNROLL for (int share = 0; share < count; ++share) {
    total += (float2)(board->shares[2 * share * BLOCK + thread],
                      board->shares[(2 * share + 1) * BLOCK + thread]);
  }
  return total;
}

// Takes each thread's first sums and then its second ones. Owners get their channel's totals.
INLINE float2 AddOverRows(float* sums, local Board* board) {
  const int thread = get_local_id(0);
  int count = 2 * SLOTS;
  int first = 0;
#if NVIDIA_VERSION
  // Partners each take half of the sums that both have, which halves the next exchange.
  UNROLL for (int round = 0; round < 5; ++round) {
    const int distance = LANES << round;
    const int kept = SLOTS >> round;
    if (distance >= TEAM) continue;
    const bool is_upper = (thread & distance) != 0;
    if (kept == 0) sums[0] += FromPartner(sums[0], distance);
    UNROLL for (int i = 0; i < SLOTS; ++i) {
      if (i >= kept) continue;
      const float lower = sums[i];
      const float upper = sums[i + kept];
      sums[i] = (is_upper ? upper : lower) + FromPartner(is_upper ? lower : upper, distance);
    }
    first += is_upper ? kept : 0;
    count = kept > 0 ? kept : 1;
  }
#endif
  UNROLL for (int i = 0; i < 2 * SLOTS; ++i) {
    const int row = thread / TEAM * 2 + (first + i) / SLOTS;
    if (i < count)
      board->shares[row * BLOCK + thread % LANES * SLOTS + (first + i) % SLOTS] = sums[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (SHARES > FEW_SHARES) {
    const int stride = FEW_SHARES * 2 * BLOCK;
    for (int at = thread; at < stride; at += THREADS) {
      float sum = 0.0f;
      for (int i = 0; i < SHARES / FEW_SHARES; ++i) sum += board->shares[at + i * stride];
      board->shares[at] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return AddShares(board, FEW_SHARES);
}

// Owners give their centres, and get the block's sums. `batch` comes with the first step's items,
// whose loads thus overlap those of the centres, and leaves with the last step's.
INLINE float2 SumBlock(const Norm* norm, const Block* block, float centre, local Board* board,
                       Batch* batch) {
  const int thread = get_local_id(0);
  if (thread < BLOCK) board->centres[thread] = centre;
  barrier(CLK_LOCAL_MEM_FENCE);
  float centres[SLOTS];
  float sums[2 * SLOTS];
  UNROLL for (int slot = 0; slot < SLOTS; ++slot) {
    centres[slot] = board->centres[thread % LANES * SLOTS + slot];
    sums[slot] = sums[SLOTS + slot] = 0.0f;
  }
  NO_UNROLL for (int start = block->first;;) {
    UNROLL for (int i = 0; i < BATCH; ++i) {
      const uint live = SpotOf(block, start, i).live;
      UNROLL for (int element = 0; element < VECTOR; ++element) {
        const int slot = SLOT_OF(element);
        const float from_centre = ValueOf(batch->src[i], element) - centres[slot];
        const float first = BACKWARD ? SecondOf(batch, i, element) : from_centre;
        if (RAGGED ? live >> element & 1 : live) {
          sums[slot] += first;
          sums[SLOTS + slot] = MULTIPLY_ADD(first, from_centre, sums[SLOTS + slot]);
        }
      }
    }
    start += STEP;
    if (start >= block->end) break;
    LoadForSums(norm, block, start, batch);
  }
  return AddOverRows(sums, board);
}

// Owners give their centres and lines. It starts from the last step's items, which `batch` comes
// with, and goes backwards: what was summed last is likeliest to be in a cache still.
INLINE void WriteBlock(const Norm* norm, const Block* block, float centre, Line line,
                       local Board* board, Batch* batch) {
  const int thread = get_local_id(0);
  if (thread < BLOCK) {
    board->centres[thread] = centre;
    board->gains[thread] = line.gain;
    board->offsets[thread] = line.offset;
    board->slopes[thread] = line.slope;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float centres[SLOTS];
  Line lines[SLOTS];
  UNROLL for (int slot = 0; slot < SLOTS; ++slot) {
    const int at = thread % LANES * SLOTS + slot;
    centres[slot] = board->centres[at];
    lines[slot].gain = board->gains[at];
    lines[slot].offset = board->offsets[at];
    lines[slot].slope = board->slopes[at];
  }
  NO_UNROLL for (int start = LastStepStart(block);;) {
    UNROLL for (int i = 0; i < BATCH; ++i) {
      const Spot spot = SpotOf(block, start, i);
      float seconds[VECTOR];
      float results[VECTOR];
      UNROLL for (int element = 0; element < VECTOR; ++element) {
        const int slot = SLOT_OF(element);
        seconds[element] = BACKWARD || FUSED_ADD ? SecondOf(batch, i, element) : 0.0f;
        results[element] = ResultOf(lines[slot], ValueOf(batch->src[i], element) - centres[slot],
                                    seconds[element]);
      }
      if (spot.live == 0) continue;
      StorePacked(norm->result, spot.at, TYPE_SIZE(TYPE), PackValues(results), spot.live);
      if (BACKWARD && FUSED_ADD) {
        StorePacked(norm->diff_src_add, spot.at, TYPE_SIZE(TYPE), PackValues(seconds), spot.live);
      }
      if (!BACKWARD && MASKED) StorePacked(norm->mask, spot.at, 1, PackSigns(results), spot.live);
    }
    start -= STEP;
    if (start < block->first) break;
    LoadForResults(norm, block, start, batch);
  }
}
