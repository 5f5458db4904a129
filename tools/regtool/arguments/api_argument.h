#pragma once

#include <span>
#include <string>
#include <vector>

#include "planreg/registry.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// How the engine launches, for the commands that pick as it would and need no device.
class ApiArgument {
 public:
  void AddTo(std::vector<Option>* options);
  // Without the option, the API that a registry is packed for, or else OpenCL. Where that leaves
  // kernels out, it says so.
  Result<Api> Read(std::span<const Registry> registries) const;

 private:
  std::string name_;
};

}  // namespace planreg::regtool
