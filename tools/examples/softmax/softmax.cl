// The largest of the group's values, or their sum. THREADS is a power of two.
float reduce(local float* parts, float value, bool wants_largest) {
  const int thread = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  parts[thread] = value;
  for (int gap = THREADS / 2; gap > 0; gap /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread < gap) {
      const float other = parts[thread + gap];
      parts[thread] = wants_largest ? fmax(parts[thread], other) : parts[thread] + other;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return parts[0];
}

kernel void softmax(global const float* src, global float* dst, int cols) {
  local float parts[THREADS];
  const int first = get_local_id(0);
  src += get_group_id(0) * cols;
  dst += get_group_id(0) * cols;

  float largest = -INFINITY;
  for (int i = first; i < cols; i += THREADS) largest = fmax(largest, src[i]);
  largest = reduce(parts, largest, true);

  float sum = 0;
  for (int i = first; i < cols; i += THREADS) sum += dst[i] = exp(src[i] - largest);
  sum = reduce(parts, sum, false);

  for (int i = first; i < cols; i += THREADS) dst[i] /= sum;
}
