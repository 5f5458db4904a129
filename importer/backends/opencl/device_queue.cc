#include "importer/backends/opencl/device_queue.h"

#include <cstdlib>

namespace planreg::importer {

Result<DeviceQueue> DeviceQueue::Create(const Device& device, const std::string& cache_folder) {
  PLANREG_ASSIGN(auto context, opencl::Create("creating a context", clCreateContext, nullptr, 1,
                                              &device.id, nullptr, nullptr));
  PLANREG_ASSIGN(auto queue, opencl::Create("creating a queue", clCreateCommandQueue, context.get(),
                                            device.id, CL_QUEUE_PROFILING_ENABLE));
  // PoCL has a cache of its own, and asking it for a binary compiles each kernel a second time.
  opencl::ProgramCache programs(context.get(), device.id, device.info.is_gpu ? cache_folder : "");
  return DeviceQueue{device, std::move(context), std::move(queue), std::move(programs)};
}

Result<opencl::Owned<cl_mem>> DeviceQueue::Allocate(size_t bytes, const void* contents) const {
  if (bytes > device.info.max_buffer_bytes) {
    return internal::Error(StatusCode::kOutOfMemory,
                           "a buffer of {} bytes is past the device's limit of {}", bytes,
                           device.info.max_buffer_bytes);
  }
  return opencl::Create("allocating device memory", clCreateBuffer, context.get(),
                        CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0), bytes,
                        const_cast<void*>(contents));
}

std::string DefaultCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return std::string(cache) + "/planreg";
  const char* home = std::getenv("HOME");
  return home ? std::string(home) + "/.cache/planreg" : "";
}

}  // namespace planreg::importer
