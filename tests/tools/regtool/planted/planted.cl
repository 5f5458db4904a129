#define SKIPS_THE_RAGGED_EDGE 1
#define WRITES_PAST_THE_END 2
#define CRASHES 3
#define HANGS 4
#define IS_SLOW 5
#define IGNORES_THE_OLD_OUTPUT 6
#if FAULT == 7
#error "planted"
#endif

kernel void planted(global const float* src, global float* dst, int length) {
  const int i = get_global_id(0);
  if (FAULT == WRITES_PAST_THE_END && i == 0) dst[length] = 1;
  if (FAULT == CRASHES) dst[(long)length << 32] = 1;
  if (i >= (FAULT == SKIPS_THE_RAGGED_EDGE ? length / 4 * 4 : length)) return;
  global const volatile float* input = src + i;
  float value = *input;
  while (FAULT == HANGS && value < 10) value = *input;
  for (int turn = 0; FAULT == IS_SLOW && turn < 20000; ++turn) value = *input;
  dst[i] = 2 * value + (FAULT == IGNORES_THE_OLD_OUTPUT ? 0 : dst[i]);
}
