// What other vendors' drivers may legally do, over the real one. It is loaded with LD_PRELOAD.
//
//   OTHER_KERNEL_THREADS=N   no kernel may have more threads in a work-group
//   OTHER_TIMELESS_EVENTS=N  every Nth command that is waited for has no timestamps
//   OTHER_FLAKY_CLOCK=N      every Nth query for a timestamp fails
#include <dlfcn.h>

#include <cstdlib>

#include "planreg/opencl.h"

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

size_t Setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? std::strtoul(value, nullptr, 10) : 0;
}

bool IsNth(const char* setting, size_t* count) {
  return Setting(setting) > 0 && ++*count % Setting(setting) == 0;
}

bool is_timeless = false;

}  // namespace

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void* value,
                                size_t* size) {
  const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size);
  if (value && name == CL_KERNEL_WORK_GROUP_SIZE && Setting("OTHER_KERNEL_THREADS") > 0)
    *static_cast<size_t*>(value) = Setting("OTHER_KERNEL_THREADS");
  return code;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint wait_count, const cl_event* waits, cl_event* done) {
  size_t threads = 1;
  for (cl_uint i = 0; local && i < rank; ++i) threads *= local[i];
  const size_t limit = Setting("OTHER_KERNEL_THREADS");
  if (limit > 0 && threads > limit) return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, wait_count, waits,
                                      done);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  static size_t waits = 0;
  is_timeless = IsNth("OTHER_TIMELESS_EVENTS", &waits);
  return REAL(clWaitForEvents)(count, events);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void* value,
                               size_t* size) {
  static size_t queries = 0;
  if (is_timeless || IsNth("OTHER_FLAKY_CLOCK", &queries)) return CL_PROFILING_INFO_NOT_AVAILABLE;
  return REAL(clGetEventProfilingInfo)(event, name, room, value, size);
}
