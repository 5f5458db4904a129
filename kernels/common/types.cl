// Storage types. Kernels compute in float, or in int when both inputs are integers, so 16-bit
// types need no half arithmetic. Every `type` argument is a constant, and its tests fold away.

#define TYPE_NONE 0
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3
#define TYPE_S8 4
#define TYPE_U8 5
#define TYPE_S32 6

#define IS_INTEGER(type) ((type) >= TYPE_S8)
#define TYPE_SIZE(type) \
  ((type) == TYPE_F16 || (type) == TYPE_BF16 ? 2 : (type) == TYPE_S8 || (type) == TYPE_U8 ? 1 : 4)

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define WORK_GROUP(x, y, z) __attribute__((reqd_work_group_size(x, y, z)))

// An element offset. A family that takes tensors of 2^31 elements defines WIDE_OFFSETS.
#ifdef WIDE_OFFSETS
typedef long Offset;
#else
typedef int Offset;
#endif

INLINE float LoadFloat(int type, global const void* data, Offset at) {
  if (type == TYPE_F16) return vload_half(0, (global const half*)data + at);
  if (type == TYPE_BF16) return as_float((uint)((global const ushort*)data)[at] << 16);
  if (type == TYPE_S8) return ((global const char*)data)[at];
  if (type == TYPE_U8) return ((global const uchar*)data)[at];
  if (type == TYPE_S32) return ((global const int*)data)[at];
  return ((global const float*)data)[at];
}

// Here and in every function on four elements, `at` must be a multiple of 4.
INLINE float4 LoadFloat4(int type, global const void* data, Offset at) {
  if (type == TYPE_F16) {
    const ushort4 bits = *(global const ushort4*)((global const ushort*)data + at);
    return vload_half4(0, (const half*)&bits);
  }
  if (type == TYPE_BF16) {
    return as_float4(convert_uint4(*(global const ushort4*)((global const ushort*)data + at))
                     << 16);
  }
  if (type == TYPE_S8) return convert_float4(*(global const char4*)((global const char*)data + at));
  if (type == TYPE_U8) {
    return convert_float4(*(global const uchar4*)((global const uchar*)data + at));
  }
  if (type == TYPE_S32) return convert_float4(*(global const int4*)((global const int*)data + at));
  return *(global const float4*)((global const float*)data + at);
}

// Rounds to the nearest even value, and keeps a NaN a NaN.
INLINE ushort ToBf16(float value) {
  const uint bits = as_uint(value);
  return isnan(value) ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// Rounds to the nearest even value; integers saturate.
INLINE void StoreFloat(int type, global void* data, Offset at, float value) {
  if (type == TYPE_F16) {
    vstore_half_rte(value, 0, (global half*)data + at);
  } else if (type == TYPE_BF16) {
    ((global ushort*)data)[at] = ToBf16(value);
  } else if (type == TYPE_S8) {
    ((global char*)data)[at] = convert_char_sat_rte(value);
  } else if (type == TYPE_U8) {
    ((global uchar*)data)[at] = convert_uchar_sat_rte(value);
  } else if (type == TYPE_S32) {
    ((global int*)data)[at] = convert_int_sat_rte(value);
  } else {
    ((global float*)data)[at] = value;
  }
}

INLINE void StoreFloat4(int type, global void* data, Offset at, float4 value) {
  if (type == TYPE_F16) {
    ushort4 bits;
    vstore_half4_rte(value, 0, (half*)&bits);
    *(global ushort4*)((global ushort*)data + at) = bits;
  } else if (type == TYPE_BF16) {
    *(global ushort4*)((global ushort*)data + at) =
        (ushort4)(ToBf16(value.x), ToBf16(value.y), ToBf16(value.z), ToBf16(value.w));
  } else if (type == TYPE_S8) {
    *(global char4*)((global char*)data + at) = convert_char4_sat_rte(value);
  } else if (type == TYPE_U8) {
    *(global uchar4*)((global uchar*)data + at) = convert_uchar4_sat_rte(value);
  } else if (type == TYPE_S32) {
    *(global int4*)((global int*)data + at) = convert_int4_sat_rte(value);
  } else {
    *(global float4*)((global float*)data + at) = value;
  }
}

// The type that products of A and B are summed in.
#if IS_INTEGER(A_TYPE) && IS_INTEGER(B_TYPE)
#define INTEGER_SUMS 1
typedef int Sum;
typedef int4 Sum4;
#else
#define INTEGER_SUMS 0
typedef float Sum;
typedef float4 Sum4;
#endif

// A device with no instruction for fma emulates it, many times more slowly. Every NVIDIA GPU has one.
#if !INTEGER_SUMS && (defined(FP_FAST_FMAF) || defined(__NV_CL_C_VERSION))
#define MULTIPLY_ADD fma
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

INLINE Sum LoadSum(int type, global const void* data, Offset at) {
  if (type == TYPE_S8) return ((global const char*)data)[at];
  if (type == TYPE_U8) return ((global const uchar*)data)[at];
  return LoadFloat(type, data, at);
}

INLINE Sum4 LoadSum4(int type, global const void* data, Offset at) {
#if INTEGER_SUMS
  if (type == TYPE_S8) return convert_int4(*(global const char4*)((global const char*)data + at));
  return convert_int4(*(global const uchar4*)((global const uchar*)data + at));
#else
  return LoadFloat4(type, data, at);
#endif
}

// x / d for 0 <= x < 2^31, where the host passes div_magic(d) and ceil_log2(d).
INLINE int FastDivide(int x, uint magic, int shift) {
  return (mul_hi((uint)x, magic) + (uint)x) >> shift;
}
