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
  if (name == CL_DEVICE_MEM_BASE_ADDR_ALIGN && active_spy->sub_buffer_alignment > 0) {
    *static_cast<cl_uint*>(value) = 8 * active_spy->sub_buffer_alignment;
    return CL_SUCCESS;
  }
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

cl_int clGetProgramInfo(cl_program program, cl_program_info name, size_t room, void* value,
                        size_t* size) {
  if (active_spy->has_second_device && name == CL_PROGRAM_NUM_DEVICES) {
    *static_cast<cl_uint*>(value) = 2;
    return CL_SUCCESS;
  }
  if (active_spy->has_second_device &&
      (name == CL_PROGRAM_DEVICES || name == CL_PROGRAM_BINARY_SIZES ||
       name == CL_PROGRAM_BINARIES)) {
    if (room < 2 * sizeof(size_t)) return CL_INVALID_VALUE;
    if (name != CL_PROGRAM_BINARIES) std::memset(value, 0, sizeof(size_t));
    return REAL(clGetProgramInfo)(program, name, sizeof(size_t), static_cast<size_t*>(value) + 1,
                                  size);
  }
  return REAL(clGetProgramInfo)(program, name, room, value, size);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void* value,
                                size_t* size) {
  const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && active_spy->kernel_threads > 0)
    *static_cast<size_t*>(value) = active_spy->kernel_threads;
  return code;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* contents,
                      cl_int* code) {
  ++active_spy->buffers;
  return REAL(clCreateBuffer)(context, flags, size, contents, code);
}

cl_mem clCreateSubBuffer(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type,
                         const void* region, cl_int* code) {
  ++active_spy->buffers;
  const size_t alignment = active_spy->sub_buffer_alignment;
  if (alignment > 0 && static_cast<const cl_buffer_region*>(region)->origin % alignment != 0) {
    *code = CL_MISALIGNED_SUB_BUFFER_OFFSET;
    return nullptr;
  }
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
