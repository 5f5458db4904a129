// A work-group that shares long sums. Each of its `lanes` adjacent threads has an output of its
// own, so that their loads coalesce, and each slice of `lanes` threads has a share of the terms.

// Gives the first slice each lane's total, added in a fixed order. All threads must call it.
// `shares` has room for one sum a thread, and is free again on return.
INLINE Sum SumOverSlices(local Sum* shares, Sum share, int lanes) {
  const int thread = get_local_id(0);
  shares[thread] = share;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (thread < lanes) {
    for (int i = thread + lanes; i < (int)get_local_size(0); i += lanes) share += shares[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return share;
}
