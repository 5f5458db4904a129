// NVIDIA's OpenCL compiler cannot target sm_90a, but its binaries are PTX text, and the driver
// loads such text for that target. docs/internals/tensor-cores.md gives the convention.
#pragma once

#include <string>

#include "planreg/status.h"

namespace planreg::opencl {

// Removes -planreg-sm-90a, which no compiler knows, and tells whether it was there.
bool TakeSm90aOption(std::string* options);

// Changes the target of PTX for sm_90, and uncovers what follows each "//sm_90a ".
Result<std::string> RetargetToSm90a(std::string ptx);

}  // namespace planreg::opencl
