// Test data for an operation that a family defines. Only a plan knows its tensors.
#pragma once

#include <cstdint>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/plan.h"

namespace planreg::importer {

// The inputs for which the plan's family states a range, spread evenly over it. Fails if a tensor's
// type has no value in its range.
Result<std::vector<HostTensor>> RangedInputs(const Plan& plan, uint64_t seed);

// Every tensor that the plan reads. Those with no range are as FillRandom makes them.
Result<std::vector<HostTensor>> CustomInputs(const Plan& plan, uint64_t seed);

}  // namespace planreg::importer
