// What the reference asks of oneDNN, on dense f32 arrays in logical order.
#pragma once

#include <cstdint>
#include <vector>

#include "planreg/status.h"

namespace planreg::importer {

enum class ConvPass { kForward, kBackwardData, kBackwardWeights };

struct ConvGeometry {
  std::vector<int64_t> src;  // mb, ic, spatial
  std::vector<int64_t> wei;  // g, oc / g, ic / g, spatial
  std::vector<int64_t> dst;  // mb, oc, spatial
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;  // Zero-based.
  std::vector<int64_t> leading_padding;
  std::vector<int64_t> trailing_padding;
};

// `a` and `b` are src and wei going forward, dst and wei for backward-data, and src and dst for
// backward-weights. oneDNN refuses negative padding, among other things.
Status OneDnnConvolve(ConvPass pass, const ConvGeometry& geometry, const float* a, const float* b,
                      float* result);

struct GemmGeometry {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool a_is_transposed = false;
  bool b_is_transposed = false;
};

// c = a * b, all row-major.
Status OneDnnMultiply(const GemmGeometry& geometry, const float* a, const float* b, float* c);

struct NormGeometry {
  int64_t batch = 1;
  int64_t channels = 1;
  int64_t plane = 1;
  float epsilon = 0;
  bool given_statistics = false;
};

// It is a backward pass if there is a diff_dst. Arrays of the other direction are not touched.
struct NormArrays {
  float* src;
  float* mean;
  float* variance;
  float* scale;
  float* shift;
  float* dst;
  float* diff_dst;
  float* diff_src;
  float* diff_scale;
  float* diff_shift;
};

// Batch normalisation for training, with a scale and a shift.
Status OneDnnNormalise(const NormGeometry& geometry, const NormArrays& arrays);

}  // namespace planreg::importer
