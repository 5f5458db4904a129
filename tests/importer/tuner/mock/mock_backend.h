// A backend whose device is a formula. Its kernels change no memory, so they agree with their
// reference wherever the outputs are also inputs.
#pragma once

#include "importer/tuner/device/backend.h"

namespace planreg::importer {

struct MockSettings {
  // Kernels differ by up to this share, as do a kernel's batches. The device also slows by it.
  double noise = 0.03;
  int seed = 0;
  std::string favourite = "none";  // This kernel takes `gain` times its usual time.
  double gain = 1;
  std::string device_name = "mock";
  std::string spoiler = "none";  // After this kernel has been prepared, nothing compiles or ends.
  std::string log;               // Each timing adds a line to this file.
  std::vector<std::vector<void*>>* runs = nullptr;  // Each whole run adds its tensors.
};

Backend MockBackend(const MockSettings& settings);

}  // namespace planreg::importer
