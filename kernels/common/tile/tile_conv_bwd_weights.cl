// Backward-weights, a product for each group: rows are the elements of a window of src, columns are
// output channels, and the reduction runs over output pixels.

typedef struct {
  Conv conv;
  Product product;
  int c_start;
} Problem;

#define PROBLEM_PARAMETERS CONV_PARAMETERS
#define PROBLEM \
  { CONV }

INLINE void SelectProduct(Problem* problem, int group) {
  const Conv* conv = &problem->conv;
  Product* product = &problem->product;
  product->m = TapCount(conv) * conv->icg.value;
  product->n = conv->ocg.value;
  product->k = GridPixels(conv);
  product->a_start = group * conv->icg.value;
  product->b_start = group * conv->ocg.value;
  product->b_column_stride = 1;
  product->c_column_stride = WEIGHTS_IC_LAST ? product->m : 1;
  product->first_channel = group * conv->ocg.value;
  problem->c_start = group * GroupWeights(conv);
}

INLINE int ReductionIndex(const Problem* problem, int k) { return k; }

INLINE Point RowOfA(const Problem* problem, int m) { return WindowElement(&problem->conv, m); }

INLINE Point DepthOfA(const Problem* problem, int k) {
  if (WINDOW_AXES) return WindowOrigin(&problem->conv, k);
  // Here the reqs of the pointwise variant make src and dst the same size.
  const Point pixel = {(Offset)k * InputChannels(&problem->conv)};
  return pixel;
}

INLINE bool IsInsideA(const Problem* problem, Point point) {
  return IsInsideSrc(&problem->conv, point);
}

INLINE Reach DepthOfB(const Problem* problem, int k) { return (Offset)k * OutputChannels(&problem->conv); }

INLINE Offset RowOfC(const Problem* problem, int m) {
  return problem->c_start + (WEIGHTS_IC_LAST ? m : m * problem->product.n);
}
