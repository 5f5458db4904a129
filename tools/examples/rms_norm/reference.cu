// What the other kernels are checked against, and the fallback: one thread for each row.
extern "C" __global__ void rms_norm_reference(const float* src, const float* scale, float* dst,
                                              int cols) {
  const long long first = static_cast<long long>(blockIdx.x) * cols;
  double squares = 0;
  for (int i = 0; i < cols; ++i) squares += static_cast<double>(src[first + i]) * src[first + i];
  const double factor = rsqrt(squares / cols + 1e-6);
  for (int i = 0; i < cols; ++i) dst[first + i] = src[first + i] * factor * scale[i];
}
