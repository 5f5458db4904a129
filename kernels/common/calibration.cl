// The kernels that calibrate a device. They follow types.cl and atomic_add.cl.
//
// Each thread takes `rounds` turns of `loads` vectors, a grid apart, and wraps around after `count`
// vectors.

#define PROBE(name) \
  kernel void name(global void* data, global uint* sink, uint count, uint rounds, uint spread)

INLINE uint NextIndex(uint index, uint count) {
  index += get_global_size(0);
  return index >= count ? index - count : index;
}

// Vectors lie in runs of two, `spread` runs apart.
INLINE uint FirstInRuns(uint spread) {
  return get_global_id(0) / 2 * 2 * spread + get_global_id(0) % 2;
}

// Each work-group has a column of one vector, beside those of the other work-groups.
INLINE uint FirstInColumns(void) { return get_local_id(0) * get_num_groups(0) + get_group_id(0); }

#define READ_PROBE(name, first, Vector, loads, fold)          \
  PROBE(name) {                                               \
    uint index = first;                                       \
    uint seen = 0;                                            \
    NO_UNROLL for (uint round = 0; round < rounds; ++round) { \
      Vector values[loads];                                   \
      UNROLL for (int i = 0; i < loads; ++i) {                \
        values[i] = ((global const Vector*)data)[index];      \
        index += (uint)get_global_size(0) * spread;           \
        index -= index >= count ? count : 0;                  \
      }                                                       \
      UNROLL for (int i = 0; i < loads; ++i) {                \
        const Vector v = values[i];                           \
        seen += fold;                                         \
      }                                                       \
    }                                                         \
    if (seen == 0x9e3779b9u) *sink = seen;                    \
  }

READ_PROBE(read_16_by_1, FirstInRuns(spread), uint4, 1, v.x ^ v.y ^ v.z ^ v.w)
READ_PROBE(read_16_by_2, FirstInRuns(spread), uint4, 2, v.x ^ v.y ^ v.z ^ v.w)
READ_PROBE(read_16_by_8, FirstInRuns(spread), uint4, 8, v.x ^ v.y ^ v.z ^ v.w)
READ_PROBE(read_8_by_8, FirstInRuns(spread), uint2, 8, v.x ^ v.y)
READ_PROBE(read_4_by_8, FirstInRuns(spread), uint, 8, v)
READ_PROBE(read_2_by_8, FirstInRuns(spread), ushort, 8, v)
READ_PROBE(read_columns_16_by_8, FirstInColumns(), uint4, 8, v.x ^ v.y ^ v.z ^ v.w)

INLINE void WriteFrom(uint index, global uint4* data, uint count, uint rounds) {
  for (uint round = 0; round < rounds; ++round, index = NextIndex(index, count)) {
    data[index] = (uint4)(index, round, ~index, index + round) * 2654435761u;
  }
}

PROBE(write_16_by_1) { WriteFrom(get_global_id(0), (global uint4*)data, count, rounds); }

PROBE(write_columns_16_by_1) { WriteFrom(FirstInColumns(), (global uint4*)data, count, rounds); }

// From the first `count` vectors to the next.
PROBE(copy_16_by_1) {
  uint index = get_global_id(0);
  for (uint round = 0; round < rounds; ++round, index = NextIndex(index, count)) {
    ((global uint4*)data)[count + index] = ((global const uint4*)data)[index];
  }
}

PROBE(add_apart) {
  for (uint round = 0; round < rounds; ++round) {
    AddAtomically((global float*)data + get_global_id(0), 1.0f);
  }
}

PROBE(add_together) {
  if (get_local_id(0) != 0) return;
  for (uint round = 0; round < rounds; ++round) AddAtomically((global float*)sink, 1.0f);
}
