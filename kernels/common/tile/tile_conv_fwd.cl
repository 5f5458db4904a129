// Forward convolution, a product for each group: rows are output pixels, columns are output
// channels, and the reduction runs over a window of src.

typedef struct {
  Conv conv;
  Product product;
  SmallDivisor taps;
} Problem;

#define PROBLEM_PARAMETERS CONV_PARAMETERS
#define PROBLEM \
  { CONV }

INLINE void SelectProduct(Problem* problem, int group) {
  const Conv* conv = &problem->conv;
  Product* product = &problem->product;
  product->m = GridPixels(conv);
  product->n = conv->ocg.value;
  product->k = TapCount(conv) * conv->icg.value;
  product->a_start = group * conv->icg.value;
  product->b_start = group * GroupWeights(conv);
  product->b_column_stride = B_ALONG_K ? product->k : 1;
  product->c_column_stride = 1;
  product->first_channel = group * conv->ocg.value;
  problem->taps = MakeSmallDivisor(TapCount(conv));
}

INLINE int ReductionIndex(const Problem* problem, int k) {
  return TAPS_INNER ? TapsInnermost(k, problem->conv.icg.value, problem->taps) : k;
}

INLINE Point RowOfA(const Problem* problem, int m) { return WindowOrigin(&problem->conv, m); }

INLINE Point DepthOfA(const Problem* problem, int k) { return WindowElement(&problem->conv, k); }

INLINE bool IsInsideA(const Problem* problem, Point point) {
  return IsInsideSrc(&problem->conv, point);
}

INLINE Reach DepthOfB(const Problem* problem, int k) {
  return B_ALONG_K ? k : k * problem->product.n;
}

INLINE Offset RowOfC(const Problem* problem, int m) {
  return (Offset)m * OutputChannels(&problem->conv) + problem->product.first_channel;
}
