// Tensors on the host, and the seeded data that kernels are checked on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lib/problem/tensors.h"

namespace planreg::importer {

// The name and dimensions are the user's, and the values are in logical order whatever the layout.
struct HostTensor {
  std::string name;
  DataType type = DataType::kF32;
  std::vector<int64_t> dims;
  std::vector<float> values;
};

using InputsByName = std::map<std::string_view, const HostTensor*>;

// An element may be off by the larger of the two.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

int64_t ElementCount(const std::vector<int64_t>& dims);

// Null if none has the name.
auto* FindTensor(auto& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &HostTensor::name);
  return found == tensors.end() ? nullptr : &*found;
}
HostTensor EmptyTensor(const internal::TensorInfo& info);

// Sizes `values` to `dims` and fills them with values that the type holds exactly. Magnitudes are
// in [0.5, 1), or 1 to 4 for integers, so that f32 holds any sum of 2^21 integer products exactly.
void FillRandom(HostTensor* tensor, uint64_t seed);

// Every tensor that the problem reads, in the order of TensorsOf; that includes an output under a
// sum post-op. Ranges suit the problem, so that outputs neither overflow nor mostly saturate.
std::vector<HostTensor> RandomInputs(const Problem& problem, uint64_t seed);

}  // namespace planreg::importer
