// The instructions with which a warpgroup multiplies. An instruction's text names its types and
// each of its sums, so the preprocessor assembles it. WIDTH must be a plain decimal number.

#if A_TYPE == TYPE_F16
#define PRODUCT_FORM "k16.f32.f16.f16"
#elif A_TYPE == TYPE_BF16
#define PRODUCT_FORM "k16.f32.bf16.bf16"
#elif A_TYPE == TYPE_F32
#define PRODUCT_FORM "k8.f32.tf32.tf32"
#elif A_TYPE == B_TYPE && A_TYPE == TYPE_S8
#define PRODUCT_FORM "k32.s32.s8.s8"
#elif A_TYPE == B_TYPE
#define PRODUCT_FORM "k32.s32.u8.u8"
#elif (SWAPS ? B_TYPE : A_TYPE) == TYPE_S8
#define PRODUCT_FORM "k32.s32.s8.u8"
#else
#define PRODUCT_FORM "k32.s32.u8.s8"
#endif

// For floats, negate neither input; for 16 bits, say which inputs lie across k.
#if INTEGER_SUMS
#define PRODUCT_MODES ""
#elif A_TYPE == TYPE_F32
#define PRODUCT_MODES ", 1, 1"
#elif SWAPS
#define PRODUCT_MODES ", 1, 1, " TEXT(B_ACROSS_K) ", " TEXT(A_ACROSS_K)
#else
#define PRODUCT_MODES ", 1, 1, " TEXT(A_ACROSS_K) ", " TEXT(B_ACROSS_K)
#endif

#if INTEGER_SUMS
#define SUM_OPERAND(number) "+r"(sums[number - 3])
#else
#define SUM_OPERAND(number) "+f"(sums[number - 3])
#endif
#define SUM_OPERANDS(a, b, c, d) , SUM_OPERAND(a), SUM_OPERAND(b), SUM_OPERAND(c), SUM_OPERAND(d)
#define SUM_NAMES(a, b, c, d) ", %" #a ", %" #b ", %" #c ", %" #d

// For each width, the numbers of the operands that hold sums, after the first four.
#define SUMS_16(f) f(7, 8, 9, 10)
#define SUMS_32(f) SUMS_16(f) f(11, 12, 13, 14) f(15, 16, 17, 18)
#define SUMS_48(f) SUMS_32(f) f(19, 20, 21, 22) f(23, 24, 25, 26)
#define SUMS_64(f) SUMS_48(f) f(27, 28, 29, 30) f(31, 32, 33, 34)
#define SUMS_80(f) SUMS_64(f) f(35, 36, 37, 38) f(39, 40, 41, 42)
#define SUMS_96(f) SUMS_80(f) f(43, 44, 45, 46) f(47, 48, 49, 50)
#define SUMS_112(f) SUMS_96(f) f(51, 52, 53, 54) f(55, 56, 57, 58)
#define SUMS_128(f) SUMS_112(f) f(59, 60, 61, 62) f(63, 64, 65, 66)
#define SUMS_144(f) SUMS_128(f) f(67, 68, 69, 70) f(71, 72, 73, 74)
#define SUMS_160(f) SUMS_144(f) f(75, 76, 77, 78) f(79, 80, 81, 82)
#define SUMS_176(f) SUMS_160(f) f(83, 84, 85, 86) f(87, 88, 89, 90)
#define SUMS_192(f) SUMS_176(f) f(91, 92, 93, 94) f(95, 96, 97, 98)
#define SUMS_208(f) SUMS_192(f) f(99, 100, 101, 102) f(103, 104, 105, 106)
#define SUMS_224(f) SUMS_208(f) f(107, 108, 109, 110) f(111, 112, 113, 114)
#define SUMS_240(f) SUMS_224(f) f(115, 116, 117, 118) f(119, 120, 121, 122)
#define SUMS_256(f) SUMS_240(f) f(123, 124, 125, 126) f(127, 128, 129, 130)
#define LATER_SUMS(f) JOIN(SUMS_, WIDTH)(f)

// The swizzle that spans a line, the distance to the next eight lines, and that to the next panel.
using MatrixDescriptor = unsigned long long;
INLINE MatrixDescriptor DescribeMatrix(uint address) {
  constexpr MatrixDescriptor kSwizzle = LINE_BYTES == 128 ? 1 : LINE_BYTES == 64 ? 2 : 3;
  return kSwizzle << 62 | 8ull * LINE_BYTES / 16 << 32 | 8192 / 16 << 16 | address / 16 % (1 << 14);
}

INLINE MatrixDescriptor Moved(MatrixDescriptor matrix, uint bytes) {
  return (matrix & 0xffffffff00000000) | ((uint)matrix + bytes / 16);
}

// Starts the product of 64 lines of `left` and WIDTH of `right`, each 32 bytes deep. It replaces
// the sums unless it `adds`. The inputs are declared as outputs so that their numbers come first.
INLINE void Multiply(MatrixDescriptor left, MatrixDescriptor right, uint adds, Sum* sums) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %2, 0;"
      " wgmma.mma_async.sync.aligned.m64n" TEXT(WIDTH) PRODUCT_FORM
      " {%3, %4, %5, %6" LATER_SUMS(SUM_NAMES) "}, %0, %1, p" PRODUCT_MODES "; }"
      : "+l"(left), "+l"(right), "+r"(adds)SUM_OPERANDS(3, 4, 5, 6) LATER_SUMS(SUM_OPERANDS)
      :
      : "memory");
}

INLINE void BeginProducts() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void CommitProducts() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

INLINE void AwaitEarlierProducts() {
  asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

// ptxas 13.0 merges conversions of sums, and may then schedule them above a wait in the same basic
// block. So the wait gets a loop of its own, which ends since `not_zero` is not 0.
INLINE void AwaitAllProducts(uint not_zero) {
  asm volatile(
      "{ .reg .pred p; setp.eq.u32 p, %0, 0;"
      " again: wgmma.wait_group.sync.aligned 0; @p bra.uni again; }" ::"r"(not_zero)
      : "memory");
}

// Keeps the compiler from moving a use of these sums past the instructions above.
INLINE void PinSums(Sum* sums) {
  asm volatile(""
               : SUM_OPERAND(3), SUM_OPERAND(4), SUM_OPERAND(5),
                 SUM_OPERAND(6) LATER_SUMS(SUM_OPERANDS)
               :
               : "memory");
}
