// The bias gradient: the column sums of a channels-last tensor, added in a fixed order.
//
// The grid's first axis covers the channels, and its second shares out the rows. With more than one
// share, the sums go to `partials`, and bias_gradient_finish adds those up the same way.

#define BIAS_THREADS 256

// The part of a work-group that one thread plays.
typedef struct {
  int vector;  // Adjacent channels that it adds: 4 where they divide evenly, else 1.
  int channel;
  int lane;  // Among the `lanes` threads that have the same channels.
  int lanes;
  int width;  // Threads side by side.
} Column;

INLINE Column ColumnOfThread(int channels, int width_shift) {
  const int thread = get_local_id(0);
  Column column;
  column.vector = channels % 4 == 0 ? 4 : 1;
  column.width = 1 << width_shift;
  column.channel = (get_group_id(0) * column.width + (thread & (column.width - 1))) * column.vector;
  column.lane = thread >> width_shift;
  column.lanes = BIAS_THREADS >> width_shift;
  return column;
}

INLINE float4 LoadChannels(int type, int vector, global const void* data, long at) {
  global const char* first = (global const char*)data + at * TYPE_SIZE(type);
  return vector == 4 ? LoadFloat4(type, first, 0) : (float4)LoadFloat(type, first, 0);
}

INLINE float4 SumEvery(int type, int vector, global const void* data, long at, long step,
                       long end) {
  float4 sum = 0.0f;
  // Four loads at a time, so that they wait for memory together.
  for (; at + 3 * step < end; at += 4 * step) {
    sum += (LoadChannels(type, vector, data, at) + LoadChannels(type, vector, data, at + step)) +
           (LoadChannels(type, vector, data, at + 2 * step) +
            LoadChannels(type, vector, data, at + 3 * step));
  }
  for (; at < end; at += step) sum += LoadChannels(type, vector, data, at);
  return sum;
}

// The sum of this thread's rows.
INLINE float4 SumRows(int type, global const void* data, long rows, int channels, Column column) {
  if (column.channel >= channels) return 0.0f;
  const long at = (long)(get_group_id(1) * column.lanes + column.lane) * channels + column.channel;
  const long step = (long)get_num_groups(1) * column.lanes * channels;
  return column.vector == 4 ? SumEvery(type, 4, data, at, step, rows * channels)
                            : SumEvery(type, 1, data, at, step, rows * channels);
}

// The sum over a column's lanes, valid in lane 0.
INLINE float4 SumLanes(float4 sum, Column column, local float4* sums) {
  const int thread = get_local_id(0);
  sums[thread] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (column.lane == 0) {
    for (int lane = 1; lane < column.lanes; ++lane) sum += sums[thread + lane * column.width];
  }
  return sum;
}

INLINE void StoreChannels(int type, global void* row, int channels, Column column, float4 sum) {
  if (column.lane != 0 || column.channel >= channels) return;
  if (column.vector == 4) {
    StoreFloat4(type, row, column.channel, sum);
  } else {
    StoreFloat(type, row, column.channel, sum.x);
  }
}

// A deconvolution's output gradient is the normalised problem's src.
kernel WORK_GROUP(BIAS_THREADS, 1,
                  1) void bias_gradient(global const void* src, global const void* dst,
                                        global float* partials, global void* bias, int over_src,
                                        long rows, int channels, int width_shift) {
  local float4 sums[BIAS_THREADS];
  const Column column = ColumnOfThread(channels, width_shift);
  float4 sum = over_src ? SumRows(A_TYPE, src, rows, channels, column)
                        : SumRows(B_TYPE, dst, rows, channels, column);
  sum = SumLanes(sum, column, sums);
  if (get_num_groups(1) == 1) {
    StoreChannels(BIAS_TYPE, bias, channels, column, sum);
  } else {
    StoreChannels(TYPE_F32, partials + get_group_id(1) * channels, channels, column, sum);
  }
}

kernel WORK_GROUP(BIAS_THREADS, 1, 1) void bias_gradient_finish(global const float* partials,
                                                                global void* bias, long rows,
                                                                int channels, int width_shift) {
  local float4 sums[BIAS_THREADS];
  const Column column = ColumnOfThread(channels, width_shift);
  const float4 sum = SumLanes(SumRows(TYPE_F32, partials, rows, channels, column), column, sums);
  StoreChannels(BIAS_TYPE, bias, channels, column, sum);
}
