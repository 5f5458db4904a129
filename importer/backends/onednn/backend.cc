// A backend whose kernels are oneDNN's own implementations and layout choices.
#include "importer/backends/onednn/backend.h"

#include <sched.h>

#include <cstdlib>
#include <fstream>

#include "importer/backends/onednn/run.h"
#include "importer/tuner/device/backend.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
#include "planreg/opencl.h"

// After the header that chooses the OpenCL version.
#include <dnnl_ocl.hpp>
#endif

namespace planreg::importer {
namespace {

std::string ProcessorModel() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) {
      return std::string(internal::TrimSpace(line.substr(line.find(':') + 1)));
    }
  }
  return "CPU";
}

// The best choice depends on the number of threads, so each number is a device of its own.
DeviceInfo OneDnnCpuInfo() {
  const int threads = OneDnnThreadCount();
  return {.name = fmt::format("{}, {} thread{}", ProcessorModel(), threads, threads > 1 ? "s" : ""),
          .is_gpu = false,
          .compute_units = static_cast<uint64_t>(threads)};
}

DeviceInfo OneDnnGpuInfo(size_t number) {
#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
  const auto info = opencl::DescribeDevice(dnnl::ocl_interop::get_device(OpenOneDnnEngine(number)));
  if (info.ok()) return *info;
#endif
  return {.name = fmt::format("GPU {}", number)};
}

Result<std::vector<Device>> ListOneDnnDevices() try {
  std::vector<Device> devices;
  for (size_t number = 0; number <= dnnl::engine::get_count(dnnl::engine::kind::gpu); ++number) {
    DeviceInfo info = number == 0 ? OneDnnCpuInfo() : OneDnnGpuInfo(number);
    info.name = "oneDNN on " + info.name;
    info.driver = onednn::Version();
    devices.push_back({.platform = "oneDNN", .info = std::move(info)});
  }
  return devices;
} catch (const dnnl::error& error) {
  return internal::Error(StatusCode::kDeviceError, "oneDNN: {}", error.what());
}

// The fastest batch counts, since whatever else the machine does can only add time.
Outcome TimeOneDnnRun(const Request& request, OneDnnRun* run) {
  const bool is_close = request.kind == JobKind::kTimeClosely;
  const int least_batches = is_close ? 7 : 3;
  const Clock::time_point end = After(Clock::now(), is_close ? 0.02 : 0.005);
  double fastest_ns = run->TimeNs();
  double slowest_ns = fastest_ns;
  for (int batches = 1;
       fastest_ns < request.cut_off_ns && (batches < least_batches || Clock::now() < end);
       ++batches) {
    const double time_ns = run->TimeNs();
    fastest_ns = std::min(fastest_ns, time_ns);
    slowest_ns = std::max(slowest_ns, time_ns);
  }
  return {.time_ns = fastest_ns, .spread = slowest_ns / fastest_ns - 1};
}

class OneDnnLibrary : public KernelLibrary {
 public:
  explicit OneDnnLibrary(const Device& device)
      : is_gpu_(device.info.is_gpu), engine_(OpenOneDnnEngine(device.number)) {}

  Result<std::vector<ExternalKernel>> ListKernels(const Problem& problem, bool with_slow) override {
    PLANREG_ASSIGN(const std::vector<std::string> names, ListOneDnnKernels(engine_, problem));
    const Traits& traits = problem.traits();
    const int fixed =
        !traits.src_layout.is_any() + !traits.wei_layout.is_any() + !traits.dst_layout.is_any();
    std::vector<ExternalKernel> kernels;
    for (const std::string& name : names) {
      if (!with_slow && IsOneDnnReference(name)) continue;
      // On a CPU, oneDNN sums in an order that the number of threads fixes.
      kernels.push_back({.name = name, .deterministic = !is_gpu_});
      // These spare a ranking the kernels whose names show that oneDNN will not offer them.
      std::vector<std::string>& reqs = kernels.back().reqs;
      if (name.find("_1x1") != name.npos) reqs.emplace_back("kd * kh * kw == 1");
      if (name.find("_dw") != name.npos) reqs.emplace_back("icg == 1");
      // Its time includes reorders from the layouts in its name, so it cannot serve open ones.
      reqs.push_back(
          fmt::format("(src_layout != 0) + (wei_layout != 0) + (dst_layout != 0) == {}", fixed));
    }
    return kernels;
  }

  Result<Outcome> Time(const Request& request) override try {
    // A problem's kernels come one after another, and share its inputs and reference.
    if (!case_ || case_->problem.ToString() != request.problem) {
      case_.reset();
      PLANREG_ASSIGN(const Problem problem, Problem::Parse(request.problem));
      PLANREG_ASSIGN(case_, OneDnnCase::Create(engine_, problem));
    }
    const auto description = onednn::detail::FindKernel(case_->operation, request.kernel);
    if (!description) return Status(StatusCode::kUnsupported, "oneDNN no longer offers it");
    OneDnnRun run(*case_, *description);
    if (const Status status = run.Check(); !status.ok())
      return Outcome::Failed(Failure::kWrongResult, status.message());
    return TimeOneDnnRun(request, &run);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory || error.status == dnnl_unimplemented)
      return Status(StatusCode::kUnsupported, error.what());
    return Outcome::Failed(Failure::kLaunchError, error.what());
  } catch (const std::bad_alloc&) {
    return Status(StatusCode::kOutOfMemory, "out of memory");
  }

 private:
  bool is_gpu_;
  dnnl::engine engine_;
  std::optional<OneDnnCase> case_;
};

Result<std::unique_ptr<KernelLibrary>> OpenOneDnn(const Device& device) try {
  return {std::make_unique<OneDnnLibrary>(device)};
} catch (const dnnl::error& error) {
  return internal::Error(StatusCode::kDeviceError, "oneDNN: {}", error.what());
}

}  // namespace

dnnl::engine OpenOneDnnEngine(size_t number) {
  if (number == 0) return {dnnl::engine::kind::cpu, 0};
  return {dnnl::engine::kind::gpu, number - 1};
}

int OneDnnThreadCount() {
  if (const char* setting = std::getenv("OMP_NUM_THREADS")) {
    const auto count = internal::ToInteger(internal::SplitAt(setting, ',')[0]);
    if (count > 0 && count <= CPU_SETSIZE) return static_cast<int>(*count);
  }
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

Backend OneDnnBackend() { return {"onednn", "oneDNN", ListOneDnnDevices, nullptr, OpenOneDnn}; }

}  // namespace planreg::importer
