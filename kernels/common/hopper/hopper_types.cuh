// Storage types, numbered as in types.cl. Kernels compute in float, or in int when both inputs are
// integers. Nothing here or in the files that follow needs a header of the toolkit.

#define TYPE_NONE 0
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3
#define TYPE_S8 4
#define TYPE_U8 5
#define TYPE_S32 6

#define TEXT_OF(words) #words
#define TEXT(macro) TEXT_OF(macro)
#define JOINED(first, second) first##second
#define JOIN(first, second) JOINED(first, second)

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

using uint = unsigned;
using ushort = unsigned short;
using Offset = long long;  // Of an element in a tensor.

// clang-format off
template <int kType> struct Stored { using Element = float; };
template <> struct Stored<TYPE_F16> { using Element = ushort; };
template <> struct Stored<TYPE_BF16> { using Element = ushort; };
template <> struct Stored<TYPE_S8> { using Element = signed char; };
template <> struct Stored<TYPE_U8> { using Element = unsigned char; };
template <> struct Stored<TYPE_S32> { using Element = int; };
// clang-format on

template <int kType>
using Element = typename Stored<kType>::Element;

// Adjacent values that move in one access.
template <typename T, int kLanes>
struct alignas(kLanes * sizeof(T)) Run {
  T lanes[kLanes];
};

#define INTEGER_SUMS (A_TYPE >= TYPE_S8)
#if INTEGER_SUMS
using Sum = int;
#else
using Sum = float;
#endif

// Divides any number below 2^31. The host passes d, div_magic(d) and ceil_log2(d).
struct Divisor {
  uint value, magic, shift;
};

#define DIVISOR_PARAMETERS(name) uint name, uint name##_magic, uint name##_shift
#define DIVISOR(name) \
  { name, name##_magic, name##_shift }

// Returns the remainder, and leaves the quotient.
INLINE uint TakeDigit(uint& number, Divisor base) {
  const uint whole = number;
  number = (__umulhi(whole, base.magic) + whole) >> base.shift;
  return whole - number * base.value;
}
