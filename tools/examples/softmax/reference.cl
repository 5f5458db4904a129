// One thread for each row.
kernel void softmax_reference(global const float* src, global float* dst, int cols) {
  src += get_global_id(0) * cols;
  dst += get_global_id(0) * cols;
  float largest = -INFINITY;
  for (int i = 0; i < cols; ++i) largest = fmax(largest, src[i]);
  float sum = 0;
  for (int i = 0; i < cols; ++i) sum += exp(src[i] - largest);
  for (int i = 0; i < cols; ++i) dst[i] = exp(src[i] - largest) / sum;
}
