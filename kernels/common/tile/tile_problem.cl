// What the tile engine asks of an operation: to present itself as a batch of products C = A * B.
//
// An operation's file defines the struct Problem, with a member `product`; PROBLEM_PARAMETERS, the
// kernel parameters that describe it; PROBLEM, its initialiser; and these functions:
//
//   void SelectProduct(Problem*, int batch)    fills in `product`; the rest refer to that product
//   int ReductionIndex(const Problem*, int k)  the k that comes k-th in the main loop
//   Point RowOfA(const Problem*, int m)        A[m][k] lies at the sum of these two points
//   Point DepthOfA(const Problem*, int k)
//   bool IsInsideA(const Problem*, Point)      false for padding
//   Reach DepthOfB(const Problem*, int k)      B[k][n] lies at this + b_start + n * b_column_stride
//   Offset RowOfC(const Problem*, int m)       the offset of C[m][0], or NO_ROW

#define NO_ROW (-1)

// For loops with branches in them. A GPU needs them unrolled to keep its arrays in registers; a CPU
// gains nothing, and PoCL's compile time grows steeply with the number of branches.
#if IS_GPU
#define GPU_UNROLL UNROLL
#else
#define GPU_UNROLL NO_UNROLL
#endif

// An Offset into an input. It is unsigned so that it may wrap around in padding, where nothing is
// read. Sizes and strides are always ints.
#ifdef WIDE_OFFSETS
typedef ulong Reach;
#else
typedef uint Reach;
#endif

typedef struct {
  Reach offset;
  int d, h, w;  // In a convolution's image.
} Point;

INLINE Point AddPoints(Point a, Point b) {
  const Point sum = {a.offset + b.offset, a.d + b.d, a.h + b.h, a.w + b.w};
  return sum;
}

typedef struct {
  int m, n, k;
  Reach a_start, b_start;
  int b_column_stride, c_column_stride;
  int first_channel;  // That of C's first column, for the epilogue.
} Product;

typedef struct {
  int value;
  uint magic;
  int shift;
  bool is_constant;  // Then the compiler finds a better way than FastDivide.
} Divisor;

// For 0 <= x < 2^31.
INLINE int Divide(int x, Divisor divisor) {
  return divisor.is_constant ? (int)((uint)x / divisor.value)
                             : FastDivide(x, divisor.magic, divisor.shift);
}

// Removes the lowest digit of a mixed-radix number, and returns it.
INLINE int TakeDigit(int* number, Divisor radix) {
  const int rest = Divide(*number, radix);
  const int digit = *number - rest * radix.value;
  *number = rest;
  return digit;
}

#define DIVISOR_PARAMETERS(name) int name, uint name##_magic, int name##_shift
#define DIVISOR(name) \
  { name, name##_magic, name##_shift, false }
#define CONSTANT_DIVISOR(value) \
  { value, 0, 0, true }

// A dimension is a kernel argument, or the macro FIXED_<name> from some level of specialisation on:
// level 1 for those that belong to the layer, and level 2 for those that change with its input.
#if SPECIALIZE >= 1
#define LAYER_SIZE(name) FIXED_##name
#define LAYER_DIVISOR(name) CONSTANT_DIVISOR(FIXED_##name)
#else
#define LAYER_SIZE(name) name
#define LAYER_DIVISOR(name) DIVISOR(name)
#endif
#if SPECIALIZE >= 2
#define INPUT_SIZE(name) FIXED_##name
#define INPUT_DIVISOR(name) CONSTANT_DIVISOR(FIXED_##name)
#else
#define INPUT_SIZE(name) name
#define INPUT_DIVISOR(name) DIVISOR(name)
#endif
