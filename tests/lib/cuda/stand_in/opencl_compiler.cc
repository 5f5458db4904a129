// Stands in for libnvidia-opencl.so.1. It wraps a program's text so that it looks like PTX.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <cstdlib>
#include <cstring>

#include "lib/cuda/nvidia_opencl.h"
#include "tests/lib/cuda/stand_in/stand_in.h"

namespace planreg::testing {
namespace {

constexpr bool LiesAt(size_t offset, cuda::OpenClEntry entry) {
  return offset == static_cast<size_t>(entry) * sizeof(void*);
}

cl_icd_dispatch MakeTable();
const cl_icd_dispatch kTable = MakeTable();

struct Object {
  const cl_icd_dispatch* table = &kTable;
  int domain = 0;
  std::string text = {};
};
Object platform;
Object devices[] = {{.domain = 0}, {.domain = 1}};

template <typename Handle>
Object& Of(Handle handle) {
  return *reinterpret_cast<Object*>(handle);
}

cl_int Answer(std::string_view bytes, void* value, size_t* size) {
  if (value) std::memcpy(value, bytes.data(), bytes.size());
  if (size) *size = bytes.size();
  return CL_SUCCESS;
}

cl_icd_dispatch MakeTable() {
  using enum cuda::OpenClEntry;
  static_assert(LiesAt(offsetof(cl_icd_dispatch, clReleaseContext), kReleaseContext) &&
                LiesAt(offsetof(cl_icd_dispatch, clReleaseProgram), kReleaseProgram));
  cl_icd_dispatch table{};
  // So that a real OpenCL loader, which may find this library too, passes over it.
  table.clGetPlatformInfo = [](auto, auto, auto, auto, auto) { return CL_INVALID_VALUE; };
  table.clGetDeviceIDs = [](auto, auto, auto, cl_device_id* found, auto) {
    for (Object& device : devices) *found++ = reinterpret_cast<cl_device_id>(&device);
    return CL_SUCCESS;
  };
  table.clGetDeviceInfo = [](cl_device_id device, auto name, auto, void* number, auto) {
    constexpr cl_device_info kPciDomain = 0x400A;
    *static_cast<int*>(number) = name == kPciDomain ? Of(device).domain : 0;
    return CL_SUCCESS;
  };
  table.clCreateContext = [](auto, auto, auto, auto, auto, cl_int* code) {
    *code = std::getenv("STAND_IN_WITHOUT_COMPILER") ? CL_COMPILER_NOT_AVAILABLE : CL_SUCCESS;
    return *code == CL_SUCCESS ? reinterpret_cast<cl_context>(new Object) : nullptr;
  };
  table.clCreateProgramWithSource = [](auto, auto, const char** texts, auto, auto) {
    return reinterpret_cast<cl_program>(new Object{.text = texts[0]});
  };
  table.clReleaseContext = [](cl_context context) { return delete &Of(context), CL_SUCCESS; };
  table.clReleaseProgram = [](cl_program program) { return delete &Of(program), CL_SUCCESS; };
  table.clBuildProgram = [](cl_program program, auto, const cl_device_id* device,
                            const char* options, auto, auto) {
    std::string& text = Of(program).text;
    if (text.find("\n#error planted") != std::string::npos) return CL_BUILD_PROGRAM_FAILURE;
    text = fmt::format(".target sm_{}\nmov.b32 %r1, %envreg3;{}{}{}{}",
                       Of(*device).domain == 1 ? 90 : 75, kOptionsMark, options, kSourceMark, text);
    return CL_SUCCESS;
  };
  table.clGetProgramBuildInfo = [](auto, auto, auto, auto, void* log, size_t* size) {
    return Answer("error: planted", log, size);
  };
  table.clGetProgramInfo = [](cl_program program, cl_program_info name, auto, void* value, auto) {
    const std::string& text = Of(program).text;
    return name == CL_PROGRAM_BINARIES ? Answer(text, *static_cast<void**>(value), nullptr)
                                       : Answer(text, nullptr, static_cast<size_t*>(value));
  };
  return table;
}

cl_int ListPlatforms(cl_uint /*capacity*/, void** platforms, cl_uint* count) {
  if (platforms) *platforms = &platform;
  if (count) *count = 1;
  return CL_SUCCESS;
}

}  // namespace
}  // namespace planreg::testing

void* clGetExtensionFunctionAddress(const char* name) {
  if (std::strcmp(name, "clIcdGetPlatformIDsKHR") != 0) return nullptr;
  return reinterpret_cast<void*>(planreg::testing::ListPlatforms);
}
