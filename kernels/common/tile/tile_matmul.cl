// Batched matrix multiplication over any strides. A batch stride of 0 broadcasts.

typedef struct {
  int b0, b1, b2, b3, row, column;
} Strides;

typedef struct {
  int m, n, k;
  Divisor b1, b2, b3;
  Strides a, b, c;
  Product product;
  Offset c_start;
} Problem;

#define STRIDE_PARAMETERS(t)                                                                      \
  int t##_stride_b0, int t##_stride_b1, int t##_stride_b2, int t##_stride_b3, int t##_stride_row, \
      int t##_stride_col
#define STRIDES(t, SIZE)                                                              \
  {                                                                                   \
    t##_stride_b0, t##_stride_b1, t##_stride_b2, t##_stride_b3, SIZE(t##_stride_row), \
        SIZE(t##_stride_col)                                                          \
  }

#define PROBLEM_PARAMETERS                                                                     \
  int m, int n, int k, DIVISOR_PARAMETERS(b1), DIVISOR_PARAMETERS(b2), DIVISOR_PARAMETERS(b3), \
      STRIDE_PARAMETERS(src), STRIDE_PARAMETERS(wei), STRIDE_PARAMETERS(dst)
#define PROBLEM                                                                        \
  {                                                                                    \
    INPUT_SIZE(m), LAYER_SIZE(n), LAYER_SIZE(k), INPUT_DIVISOR(b1), INPUT_DIVISOR(b2), \
        INPUT_DIVISOR(b3), STRIDES(src, INPUT_SIZE), STRIDES(wei, LAYER_SIZE),         \
        STRIDES(dst, INPUT_SIZE)                                                       \
  }

INLINE Offset BatchOffset(const Problem* problem, Strides strides, int batch) {
  const Offset b3 = TakeDigit(&batch, problem->b3);
  const Offset b2 = TakeDigit(&batch, problem->b2);
  const Offset b1 = TakeDigit(&batch, problem->b1);
  return (Offset)batch * strides.b0 + b1 * strides.b1 + b2 * strides.b2 + b3 * strides.b3;
}

// The reqs give a stride of 1 to every axis that is read or written in vectors.
INLINE int Stride(int vector, bool is_vector_axis, int stride) {
  return vector > 1 && is_vector_axis ? 1 : stride;
}

INLINE void SelectProduct(Problem* problem, int batch) {
  Product* product = &problem->product;
  product->m = problem->m;
  product->n = problem->n;
  product->k = problem->k;
  product->a_start = BatchOffset(problem, problem->a, batch);
  product->b_start = BatchOffset(problem, problem->b, batch);
  product->b_column_stride = Stride(VECTOR_B, !B_ALONG_K, problem->b.column);
  product->c_column_stride = Stride(VECTOR_C, true, problem->c.column);
  product->first_channel = 0;
  problem->c_start = BatchOffset(problem, problem->c, batch);
}

INLINE int ReductionIndex(const Problem* problem, int k) { return k; }

INLINE Point RowOfA(const Problem* problem, int m) {
  const Point row = {(Offset)m * Stride(VECTOR_A, !A_ALONG_K, problem->a.row)};
  return row;
}

INLINE Point DepthOfA(const Problem* problem, int k) {
  const Point column = {(Offset)k * Stride(VECTOR_A, A_ALONG_K, problem->a.column)};
  return column;
}

INLINE bool IsInsideA(const Problem* problem, Point point) { return true; }

INLINE Reach DepthOfB(const Problem* problem, int k) {
  return (Offset)k * Stride(VECTOR_B, B_ALONG_K, problem->b.row);
}

INLINE Offset RowOfC(const Problem* problem, int m) { return problem->c_start + (Offset)m * problem->c.row; }
