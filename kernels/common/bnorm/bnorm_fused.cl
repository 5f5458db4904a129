// Batch normalisation in one launch: a work-group has all positions of its channels. A thread's
// last items stay in registers between the sums and the results. It follows bnorm_block.cl.

kernel WORK_GROUP(THREADS, 1, 1) void bnorm_fused(NORM_PARAMETERS, BLOCK_PARAMETERS) {
  local Board board;
  const Norm norm = NORM_ARGUMENTS;
  const Block block = MakeBlock(0, BLOCK_ARGUMENTS);
  Batch batch;
  LoadForSums(&norm, &block, 0, &batch);
  Channel channel = ReadOwnedChannel(&norm, &block);
  float2 sums = SumBlock(&norm, &block, channel.centre, &board, &batch);
  if (PASSES == 2) {
    channel.centre = MULTIPLY_ADD(sums.x, inverse_count, channel.centre);
    if (items > STEP) LoadForSums(&norm, &block, 0, &batch);
    sums = SumBlock(&norm, &block, channel.centre, &board, &batch);
  }
  if (!BACKWARD && FUSED_ADD) LoadBatch(&norm, &block, LastStepStart(&block), false, true, &batch);
  const Line line = FinishChannel(&norm, block.owned, channel, sums, block.is_owner);
  WriteBlock(&norm, &block, channel.centre, line, &board, &batch);
}
