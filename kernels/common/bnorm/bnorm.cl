// The arithmetic of batch normalisation, for one channel and for one element. It follows types.cl.
//
// Each direction needs two sums over a channel, of values measured from a centre:
//   forward   x - centre, and its square. A centre near the mean keeps the variance accurate.
//   backward  dy, and dy * (x - centre). The centre is the mean.

#define READS_STATISTICS (BACKWARD || GIVEN_STATISTICS)

// `second` is src_add going forward and diff_dst going backward; `result` is dst or diff_src.
#define NORM_PARAMETERS                                                                          \
  global const void *restrict src, global const void *restrict second,                           \
      global void *restrict result, global void *restrict diff_src_add,                          \
      global uchar *restrict mask, global float *restrict mean, global float *restrict variance, \
      global const float *restrict scale, global const float *restrict shift,                    \
      global float *restrict diff_scale, global float *restrict diff_shift, float epsilon,       \
      float inverse_count
#define NORM_ARGUMENTS                                                                             \
  {                                                                                                \
    src, second, result, diff_src_add, mask, mean, variance, scale, shift, diff_scale, diff_shift, \
        epsilon, inverse_count                                                                     \
  }

typedef struct {
  global const void* src;
  global const void* second;
  global void* result;
  global void* diff_src_add;
  global uchar* mask;
  global float* mean;
  global float* variance;
  global const float* scale;
  global const float* shift;
  global float* diff_scale;
  global float* diff_shift;
  float epsilon;
  float inverse_count;  // Of the elements in a channel.
} Norm;

typedef struct {
  float centre;
  float variance;
  float scale;
  float shift;
} Channel;

// dst = (x - centre) * gain + offset, and diff_src = dy * gain + (x - centre) * slope + offset.
typedef struct {
  float gain;
  float offset;
  float slope;
} Line;

// Where statistics are to be computed, the caller sets the centre.
INLINE Channel ReadChannel(const Norm* norm, int index) {
  const Channel channel = {READS_STATISTICS ? norm->mean[index] : 0.0f,
                           READS_STATISTICS ? norm->variance[index] : 0.0f,
                           SCALED ? norm->scale[index] : 1.0f, SHIFTED ? norm->shift[index] : 0.0f};
  return channel;
}

// What one element adds to the two sums. `dy` has been masked.
INLINE float2 SumTerms(float from_centre, float dy) {
  const float first = BACKWARD ? dy : from_centre;
  return (float2)(first, first * from_centre);
}

// One caller for each channel `reports`, and so writes its statistics or gradients.
INLINE Line FinishChannel(const Norm* norm, int index, Channel channel, float2 sums, bool reports) {
  const float2 means = sums * norm->inverse_count;
  if (!READS_STATISTICS) {
    const float variance = MULTIPLY_ADD(-means.x, means.x, means.y);
    channel.variance = variance < 0.0f ? 0.0f : variance;
  }
  const float inverse_deviation = rsqrt(channel.variance + norm->epsilon);
  if (reports) {
    if (SAVES_STATISTICS) norm->mean[index] = channel.centre + means.x;
    if (SAVES_STATISTICS) norm->variance[index] = channel.variance;
    if (SCALE_GRADIENT) norm->diff_scale[index] = sums.y * inverse_deviation;
    if (SHIFT_GRADIENT) norm->diff_shift[index] = sums.x;
  }
  Line line = {channel.scale * inverse_deviation, channel.shift, 0.0f};
  if (!GIVEN_STATISTICS) {
    line.offset = MULTIPLY_ADD(-means.x, line.gain, line.offset);
    line.slope = -line.gain * means.y * inverse_deviation * inverse_deviation;
  }
  return line;
}

INLINE float ResultOf(Line line, float from_centre, float second) {
  if (BACKWARD && GIVEN_STATISTICS) return second * line.gain;
  if (BACKWARD) return MULTIPLY_ADD(second, line.gain, MULTIPLY_ADD(from_centre, line.slope, line.offset));
  float value = MULTIPLY_ADD(from_centre, line.gain, line.offset);
  if (FUSED_ADD) value += second;
  return FUSED_RELU && value <= 0.0f ? 0.0f : value;
}
