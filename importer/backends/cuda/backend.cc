#include "importer/tuner/device/backend.h"

#include "lib/cuda/program_cache.h"

namespace planreg::importer {
namespace {

using cuda::Driver;

cuda::Address AddressOf(const DeviceBuffer& buffer) {
  return reinterpret_cast<cuda::Address>(buffer.get());
}

// CUDA's events are moments, so a span of time takes two.
struct CudaEvents {
  const Driver& driver;
  cuda::Event start = nullptr;
  cuda::Event end = nullptr;

  ~CudaEvents() {
    for (cuda::Event event : {start, end}) {
      if (event) driver.destroy_event(event);
    }
  }

  Status Record(cuda::Stream stream, cuda::Event* event) const {
    PLANREG_TRY(driver.Check(driver.create_event(event, 0), "creating an event"));
    return driver.Check(driver.record_event(*event, stream), "running");
  }
};

class CudaPlan : public PreparedPlan {
 public:
  CudaPlan(const Plan& plan, cuda::Launcher launcher, const Driver& driver, cuda::Stream stream)
      : launcher_(std::move(launcher)), driver_(driver), stream_(stream) {
    for (const PlanBuffer& buffer : plan.buffers()) names_.emplace_back(buffer.name);
  }

  Status Bind(std::span<const DeviceBuffer> tensors, const DeviceBuffer& workspace) override {
    tensors_.clear();
    for (const DeviceBuffer& tensor : tensors) {
      tensors_.push_back({names_[tensors_.size()], tensor.get()});
    }
    workspace_ = workspace.get();
    has_weights_ = false;
    return {};
  }

  Status LoadWeights() override {
    has_weights_ = true;
    return launcher_.LoadWeights(stream_, tensors_);
  }

  // An event before the launch would keep it from overlapping the one before.
  Status Run(DeviceEvent* done) override {
    if (!has_weights_) PLANREG_TRY(LoadWeights());
    PLANREG_TRY(launcher_.Run(stream_, tensors_, workspace_));
    return done ? RecordEnd(std::shared_ptr<CudaEvents>(new CudaEvents{driver_}), done) : Status();
  }

  Status RunStep(size_t index, DeviceEvent* done) override {
    const std::shared_ptr<CudaEvents> events(new CudaEvents{driver_});
    PLANREG_TRY(events->Record(stream_, &events->start));
    PLANREG_TRY(launcher_.RunStep(index, stream_, tensors_, workspace_));
    return done ? RecordEnd(events, done) : Status();
  }

 private:
  Status RecordEnd(const std::shared_ptr<CudaEvents>& events, DeviceEvent* done) const {
    *done = events;
    return events->Record(stream_, &events->end);
  }

  cuda::Launcher launcher_;
  const Driver& driver_;
  cuda::Stream stream_;
  std::vector<std::string> names_;
  std::vector<cuda::Tensor> tensors_;
  void* workspace_ = nullptr;
  bool has_weights_ = false;
};

// It makes the device's primary context current on the thread that opens it.
class CudaQueue : public DeviceQueue {
 public:
  CudaQueue(const Device& device, const Driver& driver) : DeviceQueue(device), driver_(driver) {}

  ~CudaQueue() override {
    if (stream_) driver_.destroy_stream(stream_);
    programs_.reset();
    if (context_) driver_.release_primary_context(handle_);
  }

  Status Open(const std::string& cache) {
    constexpr std::string_view kAction = "opening the device";
    constexpr unsigned kApartFromDefaultStream = 1;
    PLANREG_TRY(driver_.Check(driver_.device_at(&handle_, device().number), kAction));
    PLANREG_TRY(driver_.Check(driver_.retain_primary_context(&context_, handle_), kAction));
    PLANREG_TRY(driver_.Check(driver_.set_context(context_), kAction));
    PLANREG_TRY(driver_.Check(driver_.create_stream(&stream_, kApartFromDefaultStream), kAction));
    PLANREG_ASSIGN(programs_, cuda::ProgramCache::Create(cache));
    return {};
  }

  Result<DeviceBuffer> Allocate(size_t bytes) override {
    cuda::Address address = 0;
    PLANREG_TRY(driver_.Check(driver_.allocate(&address, bytes),
                              fmt::format("allocating {} bytes", bytes)));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): The driver gives pointers as integers.
    return DeviceBuffer(reinterpret_cast<void*>(address),
                        [free = driver_.free, address](void*) { free(address); });
  }

  Result<DeviceBuffer> Slice(const DeviceBuffer& whole, size_t offset, size_t /*bytes*/) override {
    return DeviceBuffer(whole, static_cast<std::byte*>(whole.get()) + offset);
  }

  Status Write(const DeviceBuffer& to, size_t offset, std::span<const std::byte> from) override {
    PLANREG_TRY(driver_.Check(
        driver_.copy_to_device(AddressOf(to) + offset, from.data(), from.size(), stream_),
        "filling a buffer"));
    return Finish();
  }

  Status Read(const DeviceBuffer& from, size_t offset, std::span<std::byte> to) override {
    PLANREG_TRY(driver_.Check(
        driver_.copy_to_host(to.data(), AddressOf(from) + offset, to.size(), stream_), "running"));
    return Finish();
  }

  Result<std::unique_ptr<PreparedPlan>> Prepare(const Plan& plan) override {
    PLANREG_ASSIGN(cuda::Launcher launcher, cuda::Launcher::Prepare(plan, &*programs_));
    return {std::make_unique<CudaPlan>(plan, std::move(launcher), driver_, stream_)};
  }

  Result<std::string> CompileToBinary(const PlanStep& step) override {
    const cuda::ContextScope scope(driver_, context_);
    PLANREG_ASSIGN(const auto* program, cuda::CacheAccess::Of(&*programs_)->programs.Get(step));
    return program->binary;
  }

  Status Finish() override { return driver_.Check(driver_.wait_for_stream(stream_), "running"); }

  Result<double> ElapsedNs(const DeviceEvent& after, const DeviceEvent& last) override {
    PLANREG_TRY(Finish());
    const auto events = [](const DeviceEvent& of) { return static_cast<CudaEvents*>(of.get()); };
    float milliseconds = 0;
    PLANREG_TRY(driver_.Check(
        driver_.elapsed_ms(&milliseconds, after ? events(after)->end : events(last)->start,
                           events(last)->end),
        "reading the device's clock"));
    return std::max(1.0, milliseconds * 1e6);
  }

 private:
  const Driver& driver_;
  int handle_ = 0;
  cuda::Context context_ = nullptr;
  cuda::Stream stream_ = nullptr;
  std::optional<cuda::ProgramCache> programs_;
};

Result<std::unique_ptr<DeviceQueue>> OpenCudaQueue(const Device& device, const std::string& cache) {
  PLANREG_ASSIGN(const Driver* driver, cuda::LoadDriver());
  auto queue = std::make_unique<CudaQueue>(device, *driver);
  PLANREG_TRY(queue->Open(cache));
  return {std::move(queue)};
}

Result<std::vector<Device>> ListCudaDevices() {
  PLANREG_ASSIGN(const Driver* driver, cuda::LoadDriver());
  int count = 0;
  PLANREG_TRY(driver->Check(driver->device_count(&count), "listing CUDA devices"));
  if (count == 0) return Status(StatusCode::kDeviceError, "no CUDA device was found");
  std::vector<Device> devices(count);
  for (int ordinal = 0; Device & device : devices) {
    device.platform =
        fmt::format("CUDA {}.{}", driver->cuda_version / 1000, driver->cuda_version % 1000 / 10);
    PLANREG_ASSIGN(device.info, cuda::DescribeDevice(ordinal++));
    device.memory_bytes = device.info.max_buffer_bytes;
  }
  return devices;
}

}  // namespace

Backend CudaBackend() {
  return {.name = "cuda",
          .title = "CUDA",
          .list_devices = ListCudaDevices,
          .open_queue = OpenCudaQueue,
          .api = Api::kCuda,
          .find_compilers = cuda::FindCompilers};
}

}  // namespace planreg::importer
