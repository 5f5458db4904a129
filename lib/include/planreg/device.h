#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace planreg {

// How kernels are launched. A caller with CUDA can launch kernels in OpenCL C too.
enum class Api : uint8_t { kOpenCl = 0, kCuda = 1 };

// The languages that a process can compile.
struct Compilers {
  bool opencl_c = true;
  bool cuda_cpp = true;
};

// Measured rates and sizes that analytic cost models read, by the names in docs/internals/bnorm.md.
using Calibration = std::map<std::string, double>;

// A device as a registry knows it. `name` identifies it; anything else may be left empty or 0.
struct DeviceInfo {
  std::string name = {};
  std::string vendor = {};
  std::string driver = {};
  bool is_gpu = true;
  uint64_t compute_units = 0;
  uint64_t max_threads = 0;
  uint64_t max_local_bytes = 0;
  uint64_t max_buffer_bytes = 0;
  double launch_ns = 0;             // What enqueueing one kernel costs the host.
  uint64_t compute_capability = 0;  // NVIDIA's, times ten: 90 for Hopper.
  Calibration calibration = {};

  friend bool operator==(const DeviceInfo&, const DeviceInfo&) = default;
};

}  // namespace planreg
