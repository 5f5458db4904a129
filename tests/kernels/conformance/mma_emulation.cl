// Stands in for common/mma_ptx.cl on a device without tensor cores. It follows the PTX manual's
// layouts, so it tests the engine's index arithmetic, but not its waits: all is done at once.
//
// Lanes exchange values between two barriers, so a whole work-group must make each call together.

typedef struct {
  local uchar* bytes;
  local uint* posted;  // Six words for each thread.
} Memory;

#define DECLARE_MEMORY(name, size)       \
  local uint4 name##_array[(size) / 16]; \
  local uint name##_posted[6 * THREADS]; \
  const Memory name = {(local uchar*)name##_array, name##_posted}

INLINE int Lane(void) { return get_local_id(0) % 32; }

INLINE local uint* PostOf(Memory memory, int lane) {
  return memory.posted + 6 * (get_local_id(0) - Lane() + lane);
}

INLINE void Post(Memory memory, uint4 first, uint2 second) {
  barrier(CLK_LOCAL_MEM_FENCE);
  vstore4(first, 0, PostOf(memory, Lane()));
  vstore2(second, 2, PostOf(memory, Lane()));
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void CopyAsync(Memory memory, uint offset, global const uchar* source, bool is_wanted,
                      bool exists) {
  if (!is_wanted) return;
  uint4 chunk = 0;
  if (exists) chunk = (size_t)source % 16 == 0 ? *(global const uint4*)source : 0x7fff7fff;
  *(local uint4*)(memory.bytes + offset) = chunk;
}

#define CommitCopies()
#define AWAIT_COPIES(pending)

uint MatrixWord(Memory memory, int matrix, int lane, bool transposes) {
  uint word = 0;
  for (int i = 0; i < 2; ++i) {
    const int line = transposes ? lane % 4 * 2 + i : lane / 4;
    const int column = transposes ? lane / 4 : lane % 4 * 2 + i;
    const uint offset = *PostOf(memory, 8 * matrix + line);
    word |= (uint)((local const ushort*)(memory.bytes + offset))[column] << 16 * i;
  }
  return word;
}

INLINE uint4 LoadMatrices(Memory memory, uint offset, bool transposes) {
  Post(memory, offset, 0);
  uint words[4];
  for (int i = 0; i < 4; ++i) words[i] = MatrixWord(memory, i, Lane(), transposes);
  return vload4(0, words);
}

Sum Element(int type, local const void* data) {
  if (type == TYPE_F16) return vload_half(0, (local const half*)data);
  if (type == TYPE_BF16) return as_float((uint)(*(local const ushort*)data) << 16);
  if (type == TYPE_S8) return *(local const char*)data;
  if (type == TYPE_U8) return *(local const uchar*)data;
  return as_float(*(local const uint*)data & 0xffffe000);
}

INLINE void WarpMultiply(Memory memory, uint4 a, uint2 b, Sum* sums) {
  Post(memory, a, b);
  for (int i = 0; i < 4; ++i) {
    const int row = Lane() / 4 + i / 2 * 8;
    const int column = Lane() % 4 * 2 + i % 2;
    for (int at = 0; at < 32; at += TYPE_SIZE(A_TYPE)) {
      local uint* a_word = PostOf(memory, row % 8 * 4 + at / 4 % 4) + row / 8 + at / 16 * 2;
      local uint* b_word = PostOf(memory, column * 4 + at / 4 % 4) + 4 + at / 16;
      sums[i] += Element(A_TYPE, (local uchar*)a_word + at % 4) *
                 Element(B_TYPE, (local uchar*)b_word + at % 4);
    }
  }
}

INLINE Sum ExchangeLanes(Memory memory, Sum value, int mask) {
  Post(memory, as_uint(value), 0);
  return *(local Sum*)PostOf(memory, Lane() ^ mask);
}

INLINE uint PickBytes(uint2 bytes, uint picks) {
  return as_uint(
      shuffle(as_uchar8(bytes), convert_uchar4((uint4)picks >> (uint4)(0, 4, 8, 12) & 7)));
}

INLINE uint PackPair(float2 pair) {
  ushort2 bits = (ushort2)(ToBf16(pair.x), ToBf16(pair.y));
  if (C_TYPE == TYPE_F16) vstore_half2_rte(pair, 0, (half*)&bits);
  return as_uint(bits);
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define ReadCounter(counter) atom_add(counter, 0)
#define ReplaceCounter atom_cmpxchg
#define IncrementCounter atom_inc

#if WARPGROUPS

// In a matrix with the 128-byte swizzle, 1,024 bytes to the next eight lines and 8,192 to the next
// panel.
Sum MatrixElement(Memory memory, int type, bool along_k, uint start, int x, int k) {
  const uint at =
      start + (along_k ? x * 128 + k * TYPE_SIZE(type) : x / 64 * 8192 + k * 128 + x % 64 * 2);
  return Element(type, memory.bytes + (at ^ at / 128 % 8 * 16));
}

INLINE void WarpgroupMultiply(Memory memory, uint a_offset, uint b_offset, Sum* sums) {
  NO_UNROLL for (int i = 0; i < WARP_N / 2; ++i) {
    const int row = get_local_id(0) / 32 % 4 * 16 + Lane() / 4 + i / 2 % 2 * 8;
    const int column = i / 4 * 8 + Lane() % 4 * 2 + i % 2;
    NO_UNROLL for (int k = 0; k < INSTRUCTION_K; ++k) {
      sums[i] += MatrixElement(memory, A_TYPE, A_ALONG_K, a_offset, row, k) *
                 MatrixElement(memory, B_TYPE, B_ALONG_K, b_offset, column, k);
    }
  }
}

#define PublishStores()
#define BeginProducts()
#define CommitProducts()
#define AWAIT_PRODUCTS(pending)
#define PinSums(sums)

#endif
