// Batch normalisation with a channel's positions cut into parts, each for one work-group. It
// follows bnorm_block.cl.

// Who adds the parts' sums.
#define REDUCE_IN_NEXT 0  // Each group of the next kernel, for its own channels.
#define REDUCE_IN_KERNEL 1
#define REDUCE_BY_ATOMICS 2

#define GATHERERS (THREADS / BLOCK < FEW_SHARES ? THREADS / BLOCK : FEW_SHARES)

// By pass, part and channel; by pass and channel; by channel.
#define SPLIT_PARAMETERS                                             \
  global float2 *restrict part_sums, global float2 *restrict totals, \
      global float *restrict centres, int parts
// The same for a function. oclgrind cannot run what inlining makes of `restrict`.
#define SPLIT_BUFFERS global float2 *part_sums, global float2 *totals, global float *centres, int parts

// Adds the parts in a fixed order. Owners get the result.
INLINE float2 AddParts(const Block* block, global const float2* part_sums, int parts,
                       local Board* board) {
  const int thread = get_local_id(0);
  const int share = thread / BLOCK;
  const int channel = min(block->owned - share * BLOCK, block->channels - 1);
  if (share < GATHERERS) {
    float2 sum = 0.0f;
    _Pragma("unroll 4") for (int part = share; part < parts; part += GATHERERS) {
      sum += part_sums[(size_t)part * block->channels + channel];
    }
    board->shares[2 * share * BLOCK + thread % BLOCK] = sum.x;
    board->shares[(2 * share + 1) * BLOCK + thread % BLOCK] = sum.y;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return AddShares(board, GATHERERS);
}

INLINE float2 TotalsOfPass(const Block* block, int pass, SPLIT_BUFFERS, local Board* board) {
  if (REDUCE == REDUCE_IN_NEXT) {
    return AddParts(block, part_sums + (size_t)pass * parts * block->channels, parts, board);
  }
  return block->is_owner ? totals[(size_t)pass * block->channels + block->owned] : (float2)0.0f;
}

INLINE void SumPart(const Norm* norm, const Block* block, int pass, SPLIT_BUFFERS,
                    local Board* board) {
  const int part = get_group_id(1);
  Batch batch;
  LoadForSums(norm, block, block->first, &batch);
  float centre = ReadOwnedChannel(norm, block).centre;
  if (pass == 1) {
    const float2 earlier = TotalsOfPass(block, 0, part_sums, totals, centres, parts, board);
    centre = MULTIPLY_ADD(earlier.x, norm->inverse_count, centre);
  }
  const float2 sums = SumBlock(norm, block, centre, board, &batch);
  if (!block->is_owner) return;
  if (!BACKWARD && part == 0) centres[block->owned] = centre;
  if (REDUCE == REDUCE_BY_ATOMICS) {
    global float* total = (global float*)(totals + (size_t)pass * block->channels + block->owned);
    AddAtomically(total, sums.x);
    AddAtomically(total + 1, sums.y);
  } else {
    part_sums[((size_t)pass * parts + part) * block->channels + block->owned] = sums;
  }
}

#define SPLIT_KERNEL(name) \
  kernel WORK_GROUP(THREADS, 1, 1) void name(NORM_PARAMETERS, BLOCK_PARAMETERS, SPLIT_PARAMETERS)

#if NEEDS_SUMS
SPLIT_KERNEL(bnorm_sums) {
  local Board board;
  const Norm norm = NORM_ARGUMENTS;
  const Block block = MakeBlock(get_group_id(1), BLOCK_ARGUMENTS);
  SumPart(&norm, &block, 0, part_sums, totals, centres, parts, &board);
}
#endif

#if PASSES == 2
SPLIT_KERNEL(bnorm_variance) {
  local Board board;
  const Norm norm = NORM_ARGUMENTS;
  const Block block = MakeBlock(get_group_id(1), BLOCK_ARGUMENTS);
  SumPart(&norm, &block, 1, part_sums, totals, centres, parts, &board);
}
#endif

#if REDUCE == REDUCE_IN_KERNEL
kernel WORK_GROUP(THREADS, 1, 1) void bnorm_reduce(BLOCK_PARAMETERS, SPLIT_PARAMETERS, int pass) {
  local Board board;
  const Block block = MakeBlock(0, BLOCK_ARGUMENTS);
  const float2 sums = AddParts(&block, part_sums + (size_t)pass * parts * channels, parts, &board);
  if (block.is_owner) totals[(size_t)pass * channels + block.owned] = sums;
}
#endif

// Parts go in reverse, so that those summed last come first.
SPLIT_KERNEL(bnorm_apply) {
  local Board board;
  const Norm norm = NORM_ARGUMENTS;
  const Block block = MakeBlock(parts - 1 - get_group_id(1), BLOCK_ARGUMENTS);
  Batch batch;
  LoadForResults(&norm, &block, LastStepStart(&block), &batch);
  Channel channel = {0.0f, 0.0f, 0.0f, 0.0f};
  if (block.is_owner) {
    channel = ReadChannel(&norm, block.owned);
    if (!READS_STATISTICS) channel.centre = centres[block.owned];
  }
  const float2 sums =
      NEEDS_SUMS ? TotalsOfPass(&block, PASSES - 1, part_sums, totals, centres, parts, &board)
                 : (float2)0.0f;
  const Line line =
      FinishChannel(&norm, block.owned, channel, sums, block.is_owner && block.first == 0);
  WriteBlock(&norm, &block, channel.centre, line, &board, &batch);
}
