#include "importer/backends/opencl/backend.h"

#include <algorithm>
#include <optional>

#include "lib/opencl/program_cache.h"

namespace planreg::importer {
namespace {

cl_mem MemoryOf(const DeviceBuffer& buffer) { return static_cast<cl_mem>(buffer.get()); }

// A driver may say at first that it has no time for a command that has ended.
Result<cl_ulong> MomentOf(const DeviceEvent& event, cl_profiling_info name) {
  cl_ulong moment = 0;
  cl_int code = CL_PROFILING_INFO_NOT_AVAILABLE;
  for (int attempt = 0; attempt < 3 && code != CL_SUCCESS; ++attempt)
    code = clGetEventProfilingInfo(static_cast<cl_event>(event.get()), name, sizeof moment, &moment,
                                   nullptr);
  if (code == CL_SUCCESS) return moment;
  return Status(StatusCode::kUnsupported,
                opencl::Check(code, "reading the device's clock").message());
}

class OpenClPlan : public PreparedPlan {
 public:
  OpenClPlan(const Plan& plan, opencl::Launcher launcher, cl_command_queue queue)
      : launcher_(std::move(launcher)), queue_(queue) {
    for (const PlanBuffer& buffer : plan.buffers()) names_.emplace_back(buffer.name);
  }

  Status Bind(std::span<const DeviceBuffer> tensors, const DeviceBuffer& workspace) override {
    std::vector<opencl::Tensor> named(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) named[i] = {names_[i], MemoryOf(tensors[i])};
    return launcher_.Bind(named, MemoryOf(workspace));
  }
  Status LoadWeights() override { return launcher_.LoadWeights(queue_); }
  Status Run(DeviceEvent* done) override {
    return Enqueue(done, [&](cl_event* event) { return launcher_.Run(queue_, event); });
  }
  Status RunStep(size_t index, DeviceEvent* done) override {
    return Enqueue(done, [&](cl_event* event) { return launcher_.RunStep(index, queue_, event); });
  }

 private:
  static Status Enqueue(DeviceEvent* done, const auto& enqueue) {
    cl_event event = nullptr;
    PLANREG_TRY(enqueue(done ? &event : nullptr));
    if (done) *done = opencl::Owned<cl_event>(event);
    return {};
  }

  opencl::Launcher launcher_;
  cl_command_queue queue_;
  std::vector<std::string> names_;
};

struct OpenClQueue : DeviceQueue {
  using DeviceQueue::DeviceQueue;

  Result<DeviceBuffer> Allocate(size_t bytes) override {
    PLANREG_ASSIGN(auto memory,
                   opencl::Create(fmt::format("allocating {} bytes", bytes), clCreateBuffer,
                                  context.get(), CL_MEM_READ_WRITE, bytes, nullptr));
    return DeviceBuffer(std::move(memory));
  }

  Result<DeviceBuffer> Slice(const DeviceBuffer& whole, size_t offset, size_t bytes) override {
    const cl_buffer_region region{offset, bytes};
    PLANREG_ASSIGN(auto part,
                   opencl::Create("dividing a buffer", clCreateSubBuffer, MemoryOf(whole),
                                  CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region));
    return DeviceBuffer(std::move(part));
  }

  Status Write(const DeviceBuffer& to, size_t offset, std::span<const std::byte> from) override {
    return opencl::Check(clEnqueueWriteBuffer(queue.get(), MemoryOf(to), CL_TRUE, offset,
                                              from.size(), from.data(), 0, nullptr, nullptr),
                         "filling a buffer");
  }

  Status Read(const DeviceBuffer& from, size_t offset, std::span<std::byte> to) override {
    return opencl::Check(clEnqueueReadBuffer(queue.get(), MemoryOf(from), CL_TRUE, offset,
                                             to.size(), to.data(), 0, nullptr, nullptr),
                         "running");
  }

  Result<std::unique_ptr<PreparedPlan>> Prepare(const Plan& plan) override {
    PLANREG_ASSIGN(opencl::Launcher launcher, opencl::Launcher::Prepare(plan, &*programs));
    return {std::make_unique<OpenClPlan>(plan, std::move(launcher), queue.get())};
  }

  Result<size_t> ThreadLimit(const PlanStep& step) override {
    auto* cache = opencl::CacheAccess::Of(&*programs);
    PLANREG_ASSIGN(const auto kernel, cache->Borrow(step));
    return cache->ThreadLimit(kernel.get());
  }

  Result<std::string> CompileToBinary(const PlanStep& step) override {
    return opencl::CacheAccess::Of(&*programs)->Binary(step);
  }

  Status Finish() override { return opencl::Check(clFinish(queue.get()), "running"); }

  Result<double> ElapsedNs(const DeviceEvent& after, const DeviceEvent& last) override {
    const auto event = static_cast<cl_event>(last.get());
    PLANREG_TRY(opencl::Check(clWaitForEvents(1, &event), "running"));
    PLANREG_ASSIGN(const cl_ulong start, after ? MomentOf(after, CL_PROFILING_COMMAND_END)
                                               : MomentOf(last, CL_PROFILING_COMMAND_START));
    PLANREG_ASSIGN(const cl_ulong end, MomentOf(last, CL_PROFILING_COMMAND_END));
    if (start == 0 || end < start)
      return Status(StatusCode::kUnsupported, "the device's clock gave times that cannot be right");
    return std::max(static_cast<double>(end - start), tick_ns);
  }

  opencl::Owned<cl_context> context;
  opencl::Owned<cl_command_queue> queue;
  std::optional<opencl::ProgramCache> programs;
  double tick_ns = 1;  // A command can start and end within one.
};

Result<std::unique_ptr<DeviceQueue>> OpenOpenClQueue(const Device& device,
                                                     const std::string& cache) {
  cl_device_id id = OpenClDevices()[device.number];
  auto open = std::make_unique<OpenClQueue>(device);
  PLANREG_ASSIGN(open->context, opencl::Create("creating a context", clCreateContext, nullptr, 1,
                                               &id, nullptr, nullptr));
  PLANREG_ASSIGN(open->queue, opencl::Create("creating a queue", clCreateCommandQueue,
                                             open->context.get(), id, CL_QUEUE_PROFILING_ENABLE));
  open->programs.emplace(open->context.get(), id, cache);
  open->tick_ns = std::max<double>(
      opencl::QueryValue<size_t>(clGetDeviceInfo, id, CL_DEVICE_PROFILING_TIMER_RESOLUTION), 1);
  return {std::move(open)};
}

Result<std::vector<Device>> ListOpenClDevices() {
  std::vector<Device> devices;
  for (cl_device_id id : OpenClDevices()) {
    const auto platform =
        opencl::QueryValue<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
    Device& device = devices.emplace_back();
    device.platform = opencl::QueryText(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    device.memory_bytes =
        opencl::QueryValue<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE);
    PLANREG_ASSIGN(device.info, opencl::DescribeDevice(id));
  }
  if (!devices.empty()) return devices;
  return Status(StatusCode::kDeviceError,
                "no OpenCL device was found; install the GPU's driver, or pocl-opencl-icd for the "
                "CPU. With NVIDIA's driver, --backend cuda needs neither");
}

}  // namespace

std::vector<cl_device_id> OpenClDevices() {
  constexpr cl_uint kMaxListed = 64;
  cl_platform_id platforms[kMaxListed];
  cl_uint platform_count = 0;
  if (clGetPlatformIDs(kMaxListed, platforms, &platform_count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : std::span(platforms, std::min(platform_count, kMaxListed))) {
    cl_device_id ids[kMaxListed];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMaxListed, ids, &count) == CL_SUCCESS)
      devices.insert(devices.end(), ids, ids + std::min(count, kMaxListed));
  }
  return devices;
}

cl_command_queue OpenClQueueOf(DeviceQueue* queue) {
  return static_cast<OpenClQueue*>(queue)->queue.get();
}

Backend OpenClBackend() { return {"opencl", "OpenCL", ListOpenClDevices, OpenOpenClQueue}; }

}  // namespace planreg::importer
