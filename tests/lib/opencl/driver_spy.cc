#include "tests/lib/opencl/driver_spy.h"

#include <dlfcn.h>

#include <cstring>
#include <optional>

#include "planreg/opencl.h"
#include "tests/lib/c/allocation_hooks.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

std::optional<planreg::testing::DriverSpy> active_spy(std::in_place);

template <typename Call>
cl_int CountingAllocations(const Call& call) {
  const long before = AllocationCount();
  const cl_int code = call();
  active_spy->allocations += AllocationCount() - before;
  return code;
}

}  // namespace

planreg::testing::DriverSpy& planreg::testing::StartSpying() { return active_spy.emplace(); }

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void* value,
                       size_t* size) {
  const std::string& version = active_spy->driver_version;
  if (name != CL_DRIVER_VERSION || version.empty()) {
    return REAL(clGetDeviceInfo)(device, name, room, value, size);
  }
  if (size) *size = version.size() + 1;
  if (value) std::strncpy(static_cast<char*>(value), version.c_str(), room);
  return CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* sizes, cl_int* code) {
  ++active_spy->compiled;
  return REAL(clCreateProgramWithSource)(context, count, texts, sizes, code);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* sizes, const unsigned char** binaries,
                                     cl_int* codes, cl_int* code) {
  ++active_spy->loaded;
  if (active_spy->refuses_binaries) {
    *code = CL_INVALID_BINARY;
    return nullptr;
  }
  return REAL(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, codes, code);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* contents,
                      cl_int* code) {
  ++active_spy->buffers;
  return REAL(clCreateBuffer)(context, flags, size, contents, code);
}

cl_mem clCreateSubBuffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* region, cl_int* code) {
  ++active_spy->buffers;
  return REAL(clCreateSubBuffer)(whole, flags, type, region, code);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint wait_count, const cl_event* waits, cl_event* done) {
  if (active_spy->refuses_launches) return CL_OUT_OF_RESOURCES;
  ++active_spy->launches;
  return CountingAllocations([&] {
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, wait_count,
                                        waits, done);
  });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint wait_count,
                           const cl_event* waits, cl_event* done) {
  return CountingAllocations([&] {
    return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size, wait_count,
                                     waits, done);
  });
}
