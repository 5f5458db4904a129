// The timer's own kernels. They follow types.cl.

// Keeps the queue busy while the host enqueues a batch. Each step needs the last one's result.
kernel void hold(global uint* result, uint steps) {
  uint state = steps;
  for (uint i = 0; i < steps; ++i) state = (state ^ (state >> 7)) * 2654435761u + i;
  *result = state;
}

// Values in [-1, 1), or [-8, 8) for integers. Zeros would run faster than real data.
kernel WORK_GROUP(64, 1, 1) void fill_random(global void* data, int type, long count) {
  for (long at = get_global_id(0); at < count; at += get_global_size(0)) {
    uint bits = (uint)at * 2654435761u;
    bits = (bits ^ (bits >> 15)) * 2246822519u;
    const float value = (float)(bits >> 8) * 0x1p-23f - 1.0f;
    StoreFloat(type, data, at, IS_INTEGER(type) ? 8.0f * value : value);
  }
}
