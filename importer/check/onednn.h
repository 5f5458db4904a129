// The two things that the reference asks of oneDNN, on dense f32 arrays in logical order.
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

}  // namespace planreg::importer
