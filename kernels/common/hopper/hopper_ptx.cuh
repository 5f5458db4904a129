// The engine's PTX instructions, but for those of hopper_wgmma.cuh, each behind a small function.
// Shared memory is named by 32-bit addresses, as AddressOf gives them.

INLINE uint AddressOf(const void* shared) { return (uint)__cvta_generic_to_shared(shared); }

// Conversions. They round to the nearest even value, and integers saturate.

INLINE float HalfToFloat(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

template <int kType>
INLINE ushort RoundTo16Bits(float value) {
  ushort bits;
  if (kType == TYPE_F16) asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  if (kType == TYPE_BF16) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

template <int kType>
INLINE uint PackPair(float low, float high) {
  uint bits;
  if (kType == TYPE_F16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  if (kType == TYPE_BF16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

template <int kType>
INLINE int RoundToInteger(float value) {
  int whole;
  if (kType == TYPE_S8) asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(whole) : "f"(value));
  if (kType == TYPE_U8) asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(whole) : "f"(value));
  if (kType == TYPE_S32) asm("cvt.rni.s32.f32 %0, %1;" : "=r"(whole) : "f"(value));
  return whole;
}

// One instruction each, within 2 units. Results too small to be normal become 0.

INLINE float Exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE float Reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Threads, blocks and launches.

// True in one lane of a converged warp, and always the same one.
INLINE bool IsElected() {
  uint is_elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(is_elected));
  return is_elected;
}

// Every warp of a warpgroup must call these together.
template <int kRegisters>
INLINE void ShrinkRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
INLINE void GrowRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// A meeting of `threads` threads of a block, of which those that only signal do not wait.
INLINE void Meet(int meeting, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(meeting), "r"(threads) : "memory");
}

INLINE void Signal(int meeting, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(meeting), "r"(threads) : "memory");
}

// The cluster's barrier counts every thread that has not exited.
INLINE void ArriveInCluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void AwaitCluster() { asm volatile("barrier.cluster.wait.acquire;" ::: "memory"); }

// The same place in the shared memory of the cluster's block `rank`.
INLINE uint AddressInBlock(uint address, uint rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// Until this returns, the stream's previous kernel may still read and write any tensor.
INLINE void AwaitPreviousKernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
INLINE void AdmitNextKernel() { asm volatile("griddepcontrol.launch_dependents;"); }

// Both are multiples of 16. All writes pass through that cache, so it is safe at any time.
INLINE void FetchIntoCache(const void* address, uint bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

// Accesses of 1 to 8 bytes of global memory, which happen only if wanted. Unlike branches, they let
// the compiler start many together.

#define LOAD_IF(form, values)                                                           \
  asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global." form " " values ", [%3]; }" \
      : "+r"(words[0]), "+r"(words[1])                                                  \
      : "r"((uint)is_wanted), "l"(address))
#define STORE_IF(form, values)                                                                   \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p st.global." form " [%3], " values "; }" \
               :                                                                                 \
               : "r"(words[0]), "r"(words[1]), "r"((uint)is_wanted), "l"(address))
#define BY_SIZE(access)                    \
  static_assert(sizeof(T) <= 8);           \
  if (sizeof(T) == 1) access("u8", "%0");  \
  if (sizeof(T) == 2) access("u16", "%0"); \
  if (sizeof(T) == 4) access("b32", "%0"); \
  if (sizeof(T) == 8) access("v2.b32", "{%0, %1}")

// Gives zeros otherwise.
template <typename T>
INLINE T LoadIf(bool is_wanted, const T* address) {
  uint words[2] = {};
  BY_SIZE(LOAD_IF);
  T value;
  memcpy(&value, words, sizeof value);
  return value;
}

template <typename T>
INLINE void StoreIf(bool is_wanted, T* address, T value) {
  uint words[2] = {};
  memcpy(words, &value, sizeof value);
  BY_SIZE(STORE_IF);
}

// Barriers in shared memory. A phase ends when all arrivals and all expected bytes have come.

INLINE void CreateBarrier(uint barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void PublishBarriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

INLINE void Arrive(uint barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

INLINE void ArriveInBlock(uint barrier, uint rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(AddressInBlock(barrier, rank))
               : "memory");
}

INLINE void ArriveExpecting(uint barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

// Writes four sums into some block's shared memory, and counts their bytes at its barrier.
INLINE void Send(uint address, uint barrier, uint rank, const Sum* sums) {
  const uint* bits = (const uint*)sums;
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, "
      "[%1];" ::"r"(AddressInBlock(address, rank)),
      "r"(AddressInBlock(barrier, rank)), "r"(bits[0]), "r"(bits[1]), "r"(bits[2]), "r"(bits[3])
      : "memory");
}

// Returns once the current phase's parity is not `parity`; so on a new barrier, at once for 1.
INLINE void AwaitPhase(uint barrier, uint parity) {
  asm volatile(
      "{ .reg .pred p;"
      " again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
      :
      : "r"(barrier), "r"(parity)
      : "memory");
}

// Copies of boxes through tensor maps. Coordinates go innermost first. What lies outside the tensor
// loads as zeros, and is not stored.

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

#define MAP_PARAMETER(name) const __grid_constant__ TensorMap name

INLINE void PrefetchMap(const TensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// Where a load lands, and the barrier that counts its bytes.
struct Landing {
  uint address;
  uint barrier;
  ushort blocks;  // For a multicast, a bit for each block of the cluster that gets a copy.
};

#define LOAD(form, coordinates, offsets, ...)                                       \
  if (kMulticasts)                                                                  \
    LOAD_AS(form, ".multicast::cluster", coordinates, offsets ", %2", __VA_ARGS__); \
  else                                                                              \
    LOAD_AS(form, "", coordinates, offsets, __VA_ARGS__)
#define LOAD_AS(form, cast, coordinates, rest, ...)                              \
  asm volatile("cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes" cast \
               " [%0], [%3, " coordinates "], [%1]" rest ";" ::"r"(to.address),  \
               "r"(to.barrier), "h"(to.blocks), "l"(map), __VA_ARGS__            \
               : "memory")

template <bool kMulticasts>
INLINE void LoadBox(Landing to, const TensorMap* map, int x, int y, int z) {
  LOAD("3d.shared::cluster.global", "{%4, %5, %6}", "", "r"(x), "r"(y), "r"(z));
}

template <bool kMulticasts>
INLINE void LoadBox(Landing to, const TensorMap* map, int x, int y, int z, int w) {
  LOAD("4d.shared::cluster.global", "{%4, %5, %6, %7}", "", "r"(x), "r"(y), "r"(z), "r"(w));
}

// One tap of successive windows, of which the first has its corner at (x, y) in `image`.
template <bool kMulticasts>
INLINE void LoadPixels(Landing to, const TensorMap* map, int channel, int x, int y, int image,
                       ushort tap_x, ushort tap_y) {
  LOAD("4d.shared::cluster.global.im2col", "{%4, %5, %6, %7}", ", {%8, %9}", "r"(channel), "r"(x),
       "r"(y), "r"(image), "h"(tap_x), "h"(tap_y));
}

// Makes this thread's writes to shared memory visible to StoreBox.
INLINE void PublishWrites() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void StoreBox(uint address, const TensorMap* map, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];"
      " cp.async.bulk.commit_group;" ::"r"(address),
      "l"(map), "r"(x), "r"(y), "r"(z)
      : "memory");
}

// Waits until all but this thread's last kPending stores have read their shared memory.
template <int kPending>
INLINE void AwaitStores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}
