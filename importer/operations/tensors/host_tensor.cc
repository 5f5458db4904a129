#include "importer/operations/tensors/host_tensor.h"

#include <functional>
#include <numeric>

#include "importer/operations/tensors/distribution.h"
#include "importer/operations/tensors/rounding.h"

namespace planreg::importer {

int64_t ElementCount(const std::vector<int64_t>& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

void FillRandom(HostTensor* tensor, uint64_t seed) {
  tensor->values.resize(ElementCount(tensor->dims));
  Distribution::Of(tensor->type, IsInteger(tensor->type) ? 4 : 1).Fill(tensor->values, seed);
}

HostTensor EmptyTensor(const internal::TensorInfo& info) {
  return {std::string(info.name), info.type, {info.dims.begin(), info.dims.begin() + info.rank}};
}

}  // namespace planreg::importer
