// Compiles CUDA C++ with NVRTC, which needs no device.
#pragma once

#include <string>

#include "planreg/plan.h"

namespace planreg::cuda {

// NVRTC's version, such as "13.0". A driver loads only the binaries of its own major version of
// CUDA, `newest_major`, and of earlier ones.
Result<std::string> FindNvrtc(int newest_major);

// The step's program as machine code. Calls from several threads run in parallel.
Result<std::string> CompileCudaCpp(const PlanStep& step, int compute_capability, int newest_major);

}  // namespace planreg::cuda
