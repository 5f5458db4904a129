#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "lib/base/error.h"
#include "planreg/opencl.h"

namespace planreg::opencl {

struct Releaser {
  void operator()(cl_context handle) const { clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const { clReleaseCommandQueue(handle); }
  void operator()(cl_program handle) const { clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const { clReleaseKernel(handle); }
  void operator()(cl_mem handle) const { clReleaseMemObject(handle); }
  void operator()(cl_event handle) const { clReleaseEvent(handle); }
};

// Holds one reference to an OpenCL object.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

// Success, or "<action> failed: CL_OUT_OF_RESOURCES".
Status Check(cl_int code, std::string_view action);

// Calls an OpenCL function whose last argument receives the error code.
template <typename Function, typename... Args>
auto Create(std::string_view action, Function function, Args... args)
    -> Result<Owned<decltype(function(args..., nullptr))>> {
  cl_int code = CL_SUCCESS;
  Owned<decltype(function(args..., nullptr))> object(function(args..., &code));
  PLANREG_TRY(Check(code, action));
  return object;
}

// Calls a clGet...Info function for a text. Empty if that fails.
template <typename Function, typename... Args>
std::string QueryText(Function function, Args... args) {
  size_t size = 0;
  if (function(args..., 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  if (function(args..., size, text.data(), nullptr) != CL_SUCCESS) return {};
  text.erase(text.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

// The same for a number. 0 if that fails.
template <typename T, typename Function, typename... Args>
T QueryValue(Function function, Args... args) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL handles are pointers.
  return function(args..., sizeof(T), &value, nullptr) == CL_SUCCESS ? value : T{};
}

inline Owned<cl_mem> Retain(cl_mem buffer) {
  clRetainMemObject(buffer);
  return Owned<cl_mem>(buffer);
}

}  // namespace planreg::opencl
