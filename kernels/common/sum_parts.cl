// The second step of a split sum. The first left `parts` arrays of `count` partial sums. There may
// be hundreds of parts and few sums, so the slices of a work-group share the parts. Needs
// slices.cl.

#define SUM_PARTS_THREADS 256

// Returns the index of the sum that this thread has in `*total`, or -1 if it has none.
INLINE int SumParts(global const Sum* partials, int count, int parts, int lanes, local Sum* shares,
                    Sum* total) {
  const int slice = (int)get_local_id(0) / lanes;
  const int index = (int)get_group_id(0) * lanes + (int)get_local_id(0) % lanes;
  const int slices = SUM_PARTS_THREADS / lanes;
  Sum share = 0;
  if (index < count) {
#pragma unroll 8
    for (int part = slice; part < parts; part += slices) {
      share += partials[(long)part * count + index];
    }
  }
  *total = SumOverSlices(shares, share, lanes);
  return slice == 0 && index < count ? index : -1;
}

// For a dense output whose innermost axis is `channels` long.
kernel WORK_GROUP(SUM_PARTS_THREADS, 1,
                  1) void sum_parts(global const Sum* partials, global void* output, int count,
                                    int parts, int lanes, int channels, EPILOGUE_PARAMETERS) {
  local Sum shares[SUM_PARTS_THREADS];
  const Epilogue epilogue = EPILOGUE;
  Sum total;
  const int at = SumParts(partials, count, parts, lanes, shares, &total);
  if (at < 0) return;
  const Place place = {at, at % channels, 0};
  Finish(epilogue, total, output, place);
}
