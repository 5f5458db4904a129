#pragma once

#include <string>

#include "importer/backends/opencl/devices.h"
#include "lib/opencl/handles.h"

namespace planreg::importer {

// A context on one device, with a profiling queue and the programs compiled so far.
struct DeviceQueue {
  Device device;
  opencl::Owned<cl_context> context;
  opencl::Owned<cl_command_queue> queue;
  opencl::ProgramCache programs;

  // `cache_folder` keeps binaries between runs; it may be empty.
  static Result<DeviceQueue> Create(const Device& device, const std::string& cache_folder);

  Result<opencl::Owned<cl_mem>> Allocate(size_t bytes, const void* contents = nullptr) const;
};

// Sets all of a kernel's arguments.
template <typename... Args>
Status SetArguments(cl_kernel kernel, const Args&... args) {
  cl_uint index = 0;
  cl_int code = CL_SUCCESS;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL handles are pointers.
  ((code = code != CL_SUCCESS ? code : clSetKernelArg(kernel, index++, sizeof args, &args)), ...);
  return opencl::Check(code, "setting an argument");
}

// $XDG_CACHE_HOME/planreg or ~/.cache/planreg; empty if neither variable is set.
std::string DefaultCacheFolder();

}  // namespace planreg::importer
