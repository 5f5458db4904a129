// Every PTX instruction of the tensor-core engine, each behind a small function. The other mma
// files are plain OpenCL C, so tests can run them anywhere by replacing this one.

// A work-group's local memory. Functions address it by offsets in bytes.
typedef struct {
  local uchar* bytes;
} Memory;

// Warpgroup instructions swizzle by address, in blocks of 1,024 bytes.
#define DECLARE_MEMORY(name, size)                                      \
  local uint4 name##_array[(size) / 16] __attribute__((aligned(1024))); \
  const Memory name = {(local uchar*)name##_array}

INLINE uint AddressOf(Memory memory, uint offset) { return (uint)(size_t)memory.bytes + offset; }

#define TEXT_OF(words) #words
#define TEXT(macro) TEXT_OF(macro)

// Starts a copy of 16 bytes, if they are wanted. If they do not exist, it writes zeros.
INLINE void CopyAsync(Memory memory, uint offset, global const uchar* source, bool is_wanted,
                      bool exists) {
  __asm__ volatile(
      "{ .reg .pred w, z; setp.ne.u32 w, %2, 0; setp.eq.u32 z, %3, 0;"
      " @w cp.async.cg.shared.global [%0], [%1], 16, z; }" ::"r"(AddressOf(memory, offset)),
      "l"((ulong)source), "r"((uint)is_wanted), "r"((uint)exists)
      : "memory");
}

INLINE void CommitCopies(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most `pending` of this thread's commits are unfinished.
#define AWAIT_COPIES(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

// Four matrices of 8 lines of 16 bytes. Lane l names line l % 8 of matrix l / 8.
#define LOAD_MATRICES(form)                                                                   \
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                       \
                   : "r"(AddressOf(memory, offset))                                           \
                   : "memory")
INLINE uint4 LoadMatrices(Memory memory, uint offset, bool transposes) {
  uint x, y, z, w;
  if (transposes) {
    LOAD_MATRICES(".trans");
  } else {
    LOAD_MATRICES("");
  }
  return (uint4)(x, y, z, w);
}

#if A_TYPE == TYPE_F16
#define INPUT_TYPES "f16.f16"
#elif A_TYPE == TYPE_BF16
#define INPUT_TYPES "bf16.bf16"
#elif A_TYPE == TYPE_F32
#define INPUT_TYPES "tf32.tf32"
#elif A_TYPE == TYPE_S8 && B_TYPE == TYPE_S8
#define INPUT_TYPES "s8.s8"
#elif A_TYPE == TYPE_S8
#define INPUT_TYPES "s8.u8"
#elif B_TYPE == TYPE_S8
#define INPUT_TYPES "u8.s8"
#else
#define INPUT_TYPES "u8.u8"
#endif

#if INTEGER_SUMS
#define SUM_TYPE "s32"
#define SUM_OPERAND(sum) "+r"(sum)
#else
#define SUM_TYPE "f32"
#define SUM_OPERAND(sum) "+f"(sum)
#endif
#define SUMS_4(s, i) \
  SUM_OPERAND(s[i]), SUM_OPERAND(s[i + 1]), SUM_OPERAND(s[i + 2]), SUM_OPERAND(s[i + 3])

#define WARP_SHAPE "m16n8k" TEXT(INSTRUCTION_K)

// A warp adds the product of 16 rows and 8 columns, each 32 bytes deep, to four sums a lane.
INLINE void WarpMultiply(Memory memory, uint4 a, uint2 b, Sum* sums) {
  __asm__ volatile("mma.sync.aligned." WARP_SHAPE ".row.col." SUM_TYPE "." INPUT_TYPES "." SUM_TYPE
                   " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : SUMS_4(sums, 0)
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// The value of the lane whose number is this one's XOR `mask`.
INLINE Sum ExchangeLanes(Memory memory, Sum value, int mask) {
  __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : SUM_OPERAND(value) : "r"(mask));
  return value;
}

// Each hexadecimal digit of `picks` names one of the eight bytes.
INLINE uint PickBytes(uint2 bytes, uint picks) {
  uint word;
  __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(bytes.x), "r"(bytes.y), "r"(picks));
  return word;
}

// Two values rounded to C's 16-bit type.
INLINE uint PackPair(float2 pair) {
  uint bits;
#if C_TYPE == TYPE_BF16
  __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
#else
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(pair.y), "f"(pair.x));
#endif
  return bits;
}

INLINE ulong ReadCounter(global ulong* counter) {
  ulong value;
  __asm__ volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                   : "=l"(value)
                   : "l"((ulong)counter)
                   : "memory");
  return value;
}

INLINE void ReplaceCounter(global ulong* counter, ulong expected, ulong value) {
  __asm__ volatile(
      "{ .reg .b64 old; atom.relaxed.gpu.global.cas.b64 old, [%0], %1, %2; }" ::"l"((ulong)counter),
      "l"(expected), "l"(value)
      : "memory");
}

// Returns the old value. What a work-group wrote before it counted is visible to later counters.
INLINE ulong IncrementCounter(global ulong* counter) {
  ulong old;
  __asm__ volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;"
                   : "=l"(old)
                   : "l"((ulong)counter)
                   : "memory");
  return old;
}

#if WARPGROUPS

// OpenCL C compiles for sm_90, which lacks wgmma. Under the option -planreg-sm-90a the launcher
// changes the target of the compiled PTX, and uncovers the lines that begin with this comment.
#define SM_90A "//sm_90a "

#define SUMS_16(s, i) SUMS_4(s, i), SUMS_4(s, i + 4), SUMS_4(s, i + 8), SUMS_4(s, i + 12)
#define SUMS_32(s, i) SUMS_16(s, i), SUMS_16(s, i + 16)
#define SUMS_64(s, i) SUMS_32(s, i), SUMS_32(s, i + 32)
#define TEN(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define FIRST_30 "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9," TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define FIRST_120 FIRST_60 TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
#if WARP_N == 64
#define WARPGROUP_SUMS(s) SUMS_32(s, 0)
#define WARPGROUP_OPERANDS FIRST_30 "%30,%31}, %32, %33"
#elif WARP_N == 128
#define WARPGROUP_SUMS(s) SUMS_64(s, 0)
#define WARPGROUP_OPERANDS FIRST_60 "%60,%61,%62,%63}, %64, %65"
#else
#define WARPGROUP_SUMS(s) SUMS_64(s, 0), SUMS_64(s, 64)
#define WARPGROUP_OPERANDS FIRST_120 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129"
#endif

#define WARPGROUP_SHAPE "m64n" TEXT(WARP_N) "k" TEXT(INSTRUCTION_K)

// Accumulate; for floats, negate neither input; for 16 bits, which inputs lie across k.
#if INTEGER_SUMS
#define WARPGROUP_MODES ", 1;"
#elif A_TYPE == TYPE_F32
#define WARPGROUP_MODES ", 1, 1, 1;"
#else
#define WARPGROUP_MODES ", 1, 1, 1, " TEXT(A_ACROSS_K) ", " TEXT(B_ACROSS_K) ";"
#endif

// The 128-byte swizzle, with 1,024 bytes to the next eight lines and 8,192 to the next panel.
INLINE ulong MatrixDescriptor(Memory memory, uint offset) {
  return upsample(1u << 30 | 1024 / 16, AddressOf(memory, offset) / 16 + (8192 / 16 << 16));
}

// Four warps start to add the product of 64 rows and WARP_N columns, each 32 bytes deep.
INLINE void WarpgroupMultiply(Memory memory, uint a_offset, uint b_offset, Sum* sums) {
  __asm__ volatile(SM_90A "wgmma.mma_async.sync.aligned." WARPGROUP_SHAPE "." SUM_TYPE
                          "." INPUT_TYPES " " WARPGROUP_OPERANDS WARPGROUP_MODES
                   : WARPGROUP_SUMS(sums)
                   : "l"(MatrixDescriptor(memory, a_offset)),
                     "l"(MatrixDescriptor(memory, b_offset))
                   : "memory");
}

// Makes this thread's writes to local memory visible to warpgroup instructions. See "Fences" in
// docs/internals/tensor-cores.md.
INLINE void PublishStores(void) { __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void BeginProducts(void) {
  __asm__ volatile(SM_90A "wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void CommitProducts(void) {
  __asm__ volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define AWAIT_PRODUCTS(pending) \
  __asm__ volatile(SM_90A "wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory")

// Keeps the compiler from moving a use of these sums past the instructions above.
INLINE void PinSums(Sum* sums) { __asm__ volatile("" : WARPGROUP_SUMS(sums)::"memory"); }

#endif
