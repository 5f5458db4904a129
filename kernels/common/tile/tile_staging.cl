// Moves one step of A and B from global memory, through registers, into local memory.
//
// Both operands are treated alike, as TILE_K values of k by a tile's rows or columns, called x. A
// thread loads at one k and several x, so it locates its x once for a tile and its k once a step.

// The compile-time facts of an operand.
typedef struct {
  int type;
  int extent;    // Of x in a tile.
  bool along_k;  // Whether k, or else x, is contiguous in global memory.
  int vector;    // Elements in a load.
  // Local memory holds a line of x for each k. The lines are `pitch` quads apart, and move a
  // further `skew` quads after every fourth, which spreads a warp's stores over all the banks.
  int start, pitch, skew;
} Operand;

#define OPERAND_QUADS(pitch, skew) (TILE_K * (pitch) + TILE_K / 4 * (skew))
#define A_QUADS OPERAND_QUADS(A_PITCH, A_SKEW)
#define BUFFER_QUADS (A_QUADS + OPERAND_QUADS(B_PITCH, B_SKEW))

INLINE Operand OperandA(void) {
  const Operand a = {A_TYPE, TILE_M, A_ALONG_K, VECTOR_A, 0, A_PITCH, A_SKEW};
  return a;
}

INLINE Operand OperandB(void) {
  const Operand b = {B_TYPE, TILE_N, B_ALONG_K, VECTOR_B, A_QUADS, B_PITCH, B_SKEW};
  return b;
}

INLINE int LineStart(Operand operand, uint k) {
  return operand.start + k * operand.pitch + k / 4 * operand.skew;
}

#define LOADS(extent, vector) (((extent)*TILE_K / (vector) + THREADS - 1) / THREADS)
#define A_LOADS LOADS(TILE_M, VECTOR_A)
#define B_LOADS LOADS(TILE_N, VECTOR_B)

INLINE uint ThreadIndex(void) { return (uint)get_local_id(0) % THREADS; }

// Adjacent threads load adjacent memory.
INLINE int LoadedK(Operand operand) {
  return operand.along_k ? ThreadIndex() % (TILE_K / operand.vector) * operand.vector
                         : ThreadIndex() / (THREADS / TILE_K);
}

INLINE uint FirstLoadedX(Operand operand) {
  return operand.along_k ? ThreadIndex() / (TILE_K / operand.vector)
                         : ThreadIndex() % (THREADS / TILE_K) * operand.vector;
}

INLINE int LoadSpacing(Operand operand) { return THREADS / TILE_K * operand.vector; }

INLINE int LoadedX(Operand operand, int load) {
  return FirstLoadedX(operand) + load * LoadSpacing(operand);
}

// Beyond the matrix a thread loads the last x again. That takes no test in the main loop, and only
// feeds sums that are never stored.
INLINE int ClampedX(Operand operand, int load, int tile_start, int size) {
  return min(tile_start + LoadedX(operand, load), size - (operand.along_k ? 1 : operand.vector));
}

// Where a thread's loads lie along x.
typedef struct {
  Point rows[A_LOADS];
  Reach columns[B_LOADS];
} Sources;

INLINE void LocateSources(const Problem* problem, int first_row, int first_column,
                          Sources* sources) {
  const Product* product = &problem->product;
  GPU_UNROLL for (int i = 0; i < A_LOADS; ++i) {
    sources->rows[i] = RowOfA(problem, ClampedX(OperandA(), i, first_row, product->m));
    sources->rows[i].offset += product->a_start;
  }
  GPU_UNROLL for (int i = 0; i < B_LOADS; ++i) {
    const int n = ClampedX(OperandB(), i, first_column, product->n);
    sources->columns[i] = (Offset)n * product->b_column_stride;
  }
}

// Elements stay as raw bits while in flight: converting them would wait for the load.
INLINE uint4 LoadBits(Operand operand, global const void* data, Reach offset) {
  const int bytes = operand.vector * TYPE_SIZE(operand.type);
  global const uchar* at = (global const uchar*)data + (size_t)offset * TYPE_SIZE(operand.type);
  if (bytes == 16) return *(global const uint4*)at;
  if (bytes == 8) return (uint4)(*(global const uint2*)at, 0, 0);
  if (bytes == 4) return (uint4)(*(global const uint*)at, 0, 0, 0);
  if (bytes == 2) return (uint4)(*(global const ushort*)at, 0, 0, 0);
  return (uint4)(*at, 0, 0, 0);
}

INLINE Sum4 DecodeBits(int type, uint4 bits) {
  const uint4 bytes = (uint4)(bits.x << 24, bits.x << 16, bits.x << 8, bits.x);
  const int4 integers = type == TYPE_S8 ? as_int4(bytes) >> 24 : as_int4(bytes >> 24);
#if INTEGER_SUMS
  return integers;
#else
  if (IS_INTEGER(type)) return convert_float4(integers);
  if (type == TYPE_F16) {
    const ushort4 halves = as_ushort4(bits.xy);
    return vload_half4(0, (const half*)&halves);
  }
  if (type == TYPE_BF16) {
    return as_float4((uint4)(bits.x << 16, bits.x & 0xffff0000, bits.y << 16, bits.y & 0xffff0000));
  }
  return as_float4(bits);
#endif
}

// One step's loads, in flight.
typedef struct {
  uint4 a[A_LOADS];
  uint4 b[B_LOADS];
  bool is_inside[A_LOADS];
} Staged;

// Starts the loads of the step that begins at `first_k`. Only if `is_ragged` may it reach outside
// the reduction, where both operands read as zero.
INLINE void Fetch(const Problem* problem, global const void* a, global const void* b,
                  const Sources* sources, int first_k, bool is_ragged, Staged* staged) {
  const int a_k = first_k + LoadedK(OperandA());
  const bool has_a = !is_ragged || (uint)a_k < (uint)problem->product.k;
  const Point a_depth = DepthOfA(problem, ReductionIndex(problem, has_a ? a_k : 0));
  GPU_UNROLL for (int i = 0; i < A_LOADS; ++i) {
    const Point point = AddPoints(sources->rows[i], a_depth);
    staged->is_inside[i] = has_a & IsInsideA(problem, point);
    staged->a[i] = 0;
    if (staged->is_inside[i]) staged->a[i] = LoadBits(OperandA(), a, point.offset);
  }

  const int b_k = first_k + LoadedK(OperandB());
  const bool has_b = !is_ragged || (uint)b_k < (uint)problem->product.k;
  const Reach b_depth =
      problem->product.b_start + DepthOfB(problem, ReductionIndex(problem, has_b ? b_k : 0));
  GPU_UNROLL for (int i = 0; i < B_LOADS; ++i) {
    staged->b[i] = 0;
    if (has_b) staged->b[i] = LoadBits(OperandB(), b, sources->columns[i] + b_depth);
  }
}

INLINE void StoreLoad(Operand operand, int load, Sum4 values, local Sum4* buffer) {
  const bool may_overhang = (load + 1) * LoadSpacing(operand) > operand.extent;
  if (may_overhang && LoadedX(operand, load) >= operand.extent) return;
  const int first = 4 * LineStart(operand, LoadedK(operand)) + FirstLoadedX(operand);
  local Sum* at = (local Sum*)buffer + first + load * LoadSpacing(operand);
  if (operand.vector == 1) {
    *at = values.x;
  } else if (operand.along_k) {
    at[0] = values.x;
    at[4 * operand.pitch] = values.y;
    at[8 * operand.pitch] = values.z;
    at[12 * operand.pitch] = values.w;
  } else {
    *(local Sum4*)at = values;
  }
}

// Completes a Fetch.
INLINE void Deposit(const Staged* staged, int a_zero_point, local Sum4* buffer) {
  GPU_UNROLL for (int i = 0; i < A_LOADS; ++i) {
    Sum4 values = DecodeBits(A_TYPE, staged->a[i]);
    if (QUANTIZED) values -= (Sum)(staged->is_inside[i] ? a_zero_point : 0);
    StoreLoad(OperandA(), i, values, buffer);
  }
  GPU_UNROLL for (int i = 0; i < B_LOADS; ++i) {
    StoreLoad(OperandB(), i, DecodeBits(B_TYPE, staged->b[i]), buffer);
  }
}
