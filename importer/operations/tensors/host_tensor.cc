#include "importer/operations/tensors/host_tensor.h"

#include <functional>
#include <numeric>

#include "importer/operations/bnorm/batch_norm.h"
#include "importer/operations/input_ranges.h"
#include "importer/operations/tensors/distribution.h"
#include "importer/operations/tensors/rounding.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {

int64_t ElementCount(const std::vector<int64_t>& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>());
}

void FillRandom(HostTensor* tensor, uint64_t seed) {
  tensor->values.resize(ElementCount(tensor->dims));
  Distribution::Of(tensor->type, IsInteger(tensor->type) ? 4 : 1).Fill(tensor->values, seed);
}

std::vector<HostTensor> RandomInputs(const Problem& problem, uint64_t seed) {
  if (problem.operation() == "bnorm") return BatchNormInputs(problem, seed);
  InputRanges ranges = ChooseInputRanges(problem);
  const internal::TensorList tensors = internal::TensorsOf(problem);
  std::vector<HostTensor> inputs;
  for (const internal::TensorInfo& info : tensors) {
    if (!info.is_read) continue;
    HostTensor tensor{
        std::string(info.name), info.type, {info.dims.begin(), info.dims.begin() + info.rank}};
    tensor.values.resize(ElementCount(tensor.dims));
    ranges[info.name].Fill(tensor.values, seed * tensors.items.size() + inputs.size());
    inputs.push_back(std::move(tensor));
  }
  return inputs;
}

}  // namespace planreg::importer
