// Batch normalisation of any size and layout, with two-pass statistics and compensated sums.

// The first axis of `positions` is the batch, and its channel axis has size 1.
INLINE Point PositionIn(Point positions, int order, int channel, Offset index) {
  Point point = NthPoint(positions, order, index);
  point.on[1] = channel;
  return point;
}

INLINE Offset CountOf(Point positions) {
  return positions.on[0] * positions.on[2] * positions.on[3] * positions.on[4];
}

INLINE float ReadSecond(const Norm* norm, Offset at) {
  if (!(BACKWARD || FUSED_ADD)) return 0.0f;
  return BACKWARD && MASKED && !norm->mask[at] ? 0.0f : LoadFloat(TYPE, norm->second, at);
}

// Every thread gets the result.
INLINE float2 SumChannel(const Norm* norm, Layout layout, int channel, float centre,
                         local float2* shares) {
  const Point positions = WithCoordinate(layout.extents, 1, 1);
  float2 sums = 0.0f;
  float2 lost = 0.0f;
  for (Offset index = get_local_id(0); index < CountOf(positions); index += THREADS) {
    const Offset at = OffsetOf(layout, PositionIn(positions, layout.order, channel, index));
    const float dy = BACKWARD ? ReadSecond(norm, at) : 0.0f;
    const float2 terms = SumTerms(LoadFloat(TYPE, norm->src, at) - centre, dy) - lost;
    const float2 next = sums + terms;
    lost = (next - sums) - terms;
    sums = next;
  }
  shares[get_local_id(0)] = sums;
  barrier(CLK_LOCAL_MEM_FENCE);
  sums = 0.0f;
  for (int thread = 0; thread < THREADS; ++thread) sums += shares[thread];
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums;
}

// Writes a channel's results, and zeros in the padding of a blocked layout.
INLINE void WriteChannel(const Norm* norm, Layout layout, int channel, float centre, Line line) {
  const Point positions = WithCoordinate(PaddedExtents(layout), 1, 1);
  for (Offset index = get_local_id(0); index < CountOf(positions); index += THREADS) {
    const Point point = PositionIn(positions, layout.order, channel, index);
    const Offset at = OffsetOf(layout, point);
    float second = 0.0f;
    float value = 0.0f;
    if (!IsPadding(layout, point)) {
      second = ReadSecond(norm, at);
      value = ResultOf(line, LoadFloat(TYPE, norm->src, at) - centre, second);
    }
    StoreFloat(TYPE, norm->result, at, value);
    if (BACKWARD && FUSED_ADD) StoreFloat(TYPE, norm->diff_src_add, at, second);
    if (!BACKWARD && MASKED) norm->mask[at] = value > 0.0f;
  }
}

kernel WORK_GROUP(THREADS, 1, 1) void bnorm_plain(NORM_PARAMETERS, int order, int batch,
                                                  int channels, int depth, int height, int width) {
  local float2 shares[THREADS];
  const Norm norm = NORM_ARGUMENTS;
  const Point extents = {{batch, channels, depth, height, width, 1}};
  const Layout layout = MakeLayout(BLOCKS, order, extents);
  for (long index = get_group_id(0); index < PaddedExtents(layout).on[1];
       index += get_num_groups(0)) {
    // A channel of padding goes through the motions with the last real one's data.
    const int real = min(index, (long)channels - 1);
    Channel channel = ReadChannel(&norm, real);
    if (!READS_STATISTICS) {
      channel.centre = SumChannel(&norm, layout, real, 0.0f, shares).x * inverse_count;
    }
    const float2 sums =
        NEEDS_SUMS ? SumChannel(&norm, layout, real, channel.centre, shares) : (float2)0.0f;
    const Line line =
        FinishChannel(&norm, real, channel, sums, index == real && get_local_id(0) == 0);
    WriteChannel(&norm, layout, index, channel.centre, line);
  }
}
