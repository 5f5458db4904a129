// Vectors of VECTOR elements, held as the bits that were loaded, so that 16-bit types take half
// the registers. It follows types.cl.

#define ALL_LIVE ((1u << VECTOR) - 1)

typedef struct {
  uint words[4];
} Packed;

// `size` is that of an element, and `at` a multiple of VECTOR.
INLINE Packed LoadPacked(global const void* data, uint at, int size) {
  global const char* from = (global const char*)data + (size_t)at * size;
  uint4 words = 0;
  if (size * VECTOR == 16) words = *(global const uint4*)from;
  if (size * VECTOR == 8) words.xy = *(global const uint2*)from;
  if (size * VECTOR == 4) words.x = *(global const uint*)from;
  if (size * VECTOR == 2) words.x = *(global const ushort*)from;
  if (size * VECTOR == 1) words.x = *(global const uchar*)from;
  const Packed packed = {{words.x, words.y, words.z, words.w}};
  return packed;
}

// The element's bits are the lowest of the result.
INLINE uint BitsOf(Packed packed, int element, int size) {
  return packed.words[element * size / 4] >> (element * size % 4 * 8);
}

// Stores the elements whose bits are set in `live`.
INLINE void StorePacked(global void* data, uint at, int size, Packed packed, uint live) {
  global char* to = (global char*)data + (size_t)at * size;
  const uint4 words = (uint4)(packed.words[0], packed.words[1], packed.words[2], packed.words[3]);
  if (!RAGGED || live == ALL_LIVE) {
    if (size * VECTOR == 16) *(global uint4*)to = words;
    if (size * VECTOR == 8) *(global uint2*)to = words.xy;
    if (size * VECTOR == 4) *(global uint*)to = words.x;
    if (size * VECTOR == 2) *(global ushort*)to = words.x;
    if (size * VECTOR == 1) *(global uchar*)to = words.x;
    return;
  }
  UNROLL for (int i = 0; i < VECTOR; ++i) {
    if (!(live >> i & 1)) continue;
    if (size == 4) ((global uint*)to)[i] = BitsOf(packed, i, size);
    if (size == 2) ((global ushort*)to)[i] = BitsOf(packed, i, size);
    if (size == 1) ((global uchar*)to)[i] = BitsOf(packed, i, size);
  }
}

INLINE float ValueOf(Packed packed, int element) {
  const uint bits = BitsOf(packed, element, TYPE_SIZE(TYPE));
  if (TYPE == TYPE_F32) return as_float(bits);
  if (TYPE == TYPE_BF16) return as_float(bits << 16);
  const ushort low = bits;
#if NVIDIA_VERSION
  float value;
  __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(low));
  return value;
#else
  return vload_half(0, (const half*)&low);
#endif
}

INLINE uint PackPair(float low, float high) {
#if NVIDIA_VERSION >= 80
  uint word;
  if (TYPE == TYPE_F16) {
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
#else
  ushort2 bits = (ushort2)(ToBf16(low), ToBf16(high));
  if (TYPE == TYPE_F16) vstore_half2_rte((float2)(low, high), 0, (half*)&bits);
  return bits.x | (uint)bits.y << 16;
#endif
}

INLINE Packed PackValues(const float* values) {
  Packed packed = {{0, 0, 0, 0}};
  UNROLL for (int i = 0; i < VECTOR; ++i) {
    if (TYPE == TYPE_F32) {
      packed.words[i % 4] = as_uint(values[i]);
    } else if (i % 2 == 0) {
      packed.words[i / 2] = PackPair(values[i], values[(i + 1) % VECTOR]);
    }
  }
  return packed;
}

// A byte for each value: 1 where it is positive.
INLINE Packed PackSigns(const float* values) {
  Packed packed = {{0, 0, 0, 0}};
  UNROLL for (int i = 0; i < VECTOR; ++i) {
    packed.words[i / 4] |= values[i] > 0.0f ? 1u << (i % 4 * 8) : 0;
  }
  return packed;
}
