// The data, the reference and the tolerances of batch normalisation; docs/internals/bnorm.md
// explains them.
#pragma once

#include <string_view>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/problem.h"

namespace planreg::importer {

// Every third channel has a mean of about a thousand deviations, or as many as its type can hold.
std::vector<HostTensor> BatchNormInputs(const Problem& problem, uint64_t seed);

// `inputs` must hold all that the problem reads. A mask is 0.5 where either value is right.
Result<std::vector<HostTensor>> BatchNormOutputs(const Problem& problem,
                                                 const std::vector<HostTensor>& inputs);

// An element may be off by the larger of the two.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};
Tolerance BatchNormTolerance(const Problem& problem, std::string_view output);

}  // namespace planreg::importer
