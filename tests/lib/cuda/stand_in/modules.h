// The stand-in's programs and memory.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/cuda/driver.h"

namespace planreg::testing {

struct StandInFunction {
  std::string name;
  int device = 0;
  std::vector<size_t> parameter_sizes = {};
  std::vector<bool> is_pointer = {};
  std::shared_ptr<void> kernel = {};  // PoCL's. Null for machine code.
  int max_dynamic_bytes = 48 << 10;
};

class StandInModule {
 public:
  // Null if the image is not for that device.
  static std::unique_ptr<StandInModule> Load(const char* image, int device);
  StandInFunction* Find(const std::string& name);

 private:
  std::shared_ptr<void> program_;
  int device_ = 0;
  std::map<std::string, StandInFunction> functions_;
};

// Returns once the kernel has ended.
bool RunOnPocl(const StandInFunction& function, const cuda::LaunchConfig& config, void** arguments);
void* AllocateShared(size_t bytes);
void FreeShared(void* memory);

}  // namespace planreg::testing
