// What the reference asks of oneDNN, on dense f32 arrays in logical order.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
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
Status OneDnnConvolve(ConvPass pass, const ConvGeometry& g, const float* a, const float* b,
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

using NormValues = std::map<std::string_view, std::vector<float>>;  // By tensor name.

// Batch normalisation for training, with a scale and a shift.
Status OneDnnNormalise(const NormGeometry& g, bool is_backward, NormValues& values);

}  // namespace planreg::importer
