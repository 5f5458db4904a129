// THREADS and VECTOR come from the manifest's `defines`.

struct alignas(4 * VECTOR) Vector {
  float values[VECTOR];
};

// Every thread gets the sum over the block.
__device__ float SumOverBlock(float value) {
  __shared__ float warp_sums[THREADS / 32];
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(~0U, value, distance);
  }
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  float sum = 0;
  for (const float part : warp_sums) sum += part;
  return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    rms_norm_rows(const Vector* src, const Vector* scale, Vector* dst, int cols) {
  extern __shared__ Vector row[];  // Its size is the manifest's `shared_bytes`.
  const int count = cols / VECTOR;
  const long long first = static_cast<long long>(blockIdx.x) * count;

  float squares = 0;
  for (int i = threadIdx.x; i < count; i += THREADS) {
    const Vector input = src[first + i];
    row[i] = input;
    for (const float value : input.values) squares += value * value;
  }
  const float factor = rsqrtf(SumOverBlock(squares) / cols + 1e-6F);
  for (int i = threadIdx.x; i < count; i += THREADS) {
    const Vector weights = scale[i];
    Vector output = row[i];
    for (int j = 0; j < VECTOR; ++j) output.values[j] *= factor * weights.values[j];
    dst[first + i] = output;
  }
}
