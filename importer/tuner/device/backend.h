// What a backend provides. Searching, checking, timing and calibrating are written once, on top of
// this; docs/internals/architecture.md walks through adding one.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "importer/tuner/workers/job.h"
#include "planreg/selector.h"

namespace planreg::importer {

struct Backend;

struct Device {
  const Backend* backend = nullptr;
  size_t number = 0;  // Its place in the backend's list.
  std::string platform;
  uint64_t memory_bytes = 0;
  DeviceInfo info;
};

// Handles that only the backend that made them can read. None may outlive its queue.
using DeviceBuffer = std::shared_ptr<void>;
using DeviceEvent = std::shared_ptr<void>;

// The calls are those of opencl::Launcher, on the queue that prepared the plan. `done` may be null.
class PreparedPlan {
 public:
  virtual ~PreparedPlan() = default;
  // `tensors` are in the order of Plan::buffers(). The caller keeps the buffers alive.
  virtual Status Bind(std::span<const DeviceBuffer> tensors, const DeviceBuffer& workspace) = 0;
  virtual Status LoadWeights() = 0;
  virtual Status Run(DeviceEvent* done) = 0;
  virtual Status RunStep(size_t index, DeviceEvent* done) = 0;
};

// An open device that runs plans in order. A lack of memory is kOutOfMemory. A plan for another
// API, or a time that the driver cannot give, is kUnsupported. Neither counts against a kernel.
class DeviceQueue {
 public:
  explicit DeviceQueue(Device device) : device_(std::move(device)) {}
  virtual ~DeviceQueue() = default;
  const Device& device() const { return device_; }

  virtual Result<DeviceBuffer> Allocate(size_t bytes) = 0;
  // A part of a buffer, which must outlive it. The offset is a multiple of 4,096.
  virtual Result<DeviceBuffer> Slice(const DeviceBuffer& whole, size_t offset, size_t bytes) = 0;
  // Both wait for the work before them.
  virtual Status Write(const DeviceBuffer& to, size_t offset, std::span<const std::byte> from) = 0;
  virtual Status Read(const DeviceBuffer& from, size_t offset, std::span<std::byte> to) = 0;

  // Compiles what is new. The result does not refer to the plan.
  virtual Result<std::unique_ptr<PreparedPlan>> Prepare(const Plan& plan) = 0;
  // The most threads in a work-group that the driver allows the step's kernel, once compiled.
  virtual Result<size_t> ThreadLimit(const PlanStep& /*step*/) { return SIZE_MAX; }
  // What a packed registry holds for the step. Several threads may call it at once.
  virtual Result<std::string> CompileToBinary(const PlanStep& /*step*/) {
    return Status(StatusCode::kUnsupported, "this backend gives no binaries");
  }
  virtual Status Finish() = 0;
  // Waits for `last`, and gives the device's time until its end: from the end of `after`, or from
  // its own start if that is null and `last` came from RunStep.
  virtual Result<double> ElapsedNs(const DeviceEvent& after, const DeviceEvent& last) = 0;

 private:
  Device device_;
};

// An open device of a library that brings its own kernels, in place of families.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;
  // The library's own choice comes first. `with_slow` keeps kernels that serve only as a reference.
  virtual Result<std::vector<ExternalKernel>> ListKernels(const Problem& problem,
                                                          bool with_slow) = 0;
  // Checks the kernel on the problem, and then times it. A failed status is no fault of the kernel.
  virtual Result<Outcome> Time(const Request& request) = 0;
};

struct Backend {
  std::string_view name;   // For --backend.
  std::string_view title;  // For messages.
  // Fails if there is none. The caller fills in `backend` and `number`.
  std::function<Result<std::vector<Device>>()> list_devices;
  // A backend has one of these two. The folder keeps binaries between runs, and may be empty.
  std::function<Result<std::unique_ptr<DeviceQueue>>(const Device&, const std::string& cache)>
      open_queue;
  std::function<Result<std::unique_ptr<KernelLibrary>>(const Device&)> open_library;
  Api api = Api::kOpenCl;  // Which families it can launch.
  // For a backend whose compilers may not be installed.
  std::function<Compilers()> find_compilers = [] { return Compilers(); };
};

inline bool IsNoFaultOfTheKernel(const Status& status) {
  return status.code() == StatusCode::kOutOfMemory || status.code() == StatusCode::kUnsupported;
}

}  // namespace planreg::importer
