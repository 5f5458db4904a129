#pragma once

#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "planreg/problem.h"

namespace planreg::importer {

// Every tensor that a built-in operation writes, in the order of TensorsOf, computed in f32 by
// oneDNN on the CPU. Inputs are found by name. The results are neither rounded to their types nor
// saturated, so that a comparison can tell how near a tie each one is.
//
// oneDNN starts threads: a process that has called this must not fork without exec.
Result<std::vector<HostTensor>> ReferenceOutputs(const Problem& problem,
                                                 const std::vector<HostTensor>& inputs);

}  // namespace planreg::importer
