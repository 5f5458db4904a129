#include "importer/backends/onednn/backend_engine.h"

#include <sched.h>

#include <cstdlib>
#include <fstream>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "planreg/onednn.h"

#if DNNL_GPU_RUNTIME == DNNL_RUNTIME_OCL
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
  cl_device_id id = dnnl::ocl_interop::get_device(OpenOneDnnEngine(number));
  if (const Result<std::vector<Device>> devices = ListDevices(); devices.ok()) {
    for (const Device& device : *devices) {
      if (device.id == id) return device.info;
    }
  }
#endif
  return {.name = fmt::format("GPU {}", number)};
}

}  // namespace

Result<Device> ChooseOneDnnDevice(std::string_view choice) try {
  const size_t gpus = dnnl::engine::get_count(dnnl::engine::kind::gpu);
  std::vector<Device> devices;
  std::vector<std::string> names;
  for (size_t number = 0; number <= gpus; ++number) {
    DeviceInfo info = number == 0 ? OneDnnCpuInfo() : OneDnnGpuInfo(number);
    info.name = "oneDNN on " + info.name;
    info.driver = onednn::Version();
    names.push_back(info.name);
    devices.push_back({.number = number, .platform = "oneDNN", .info = std::move(info)});
  }
  const std::string word = internal::LowerCase(choice);
  if (word == "gpu" && gpus == 0) {
    return internal::Error(StatusCode::kDeviceError, "{} has no GPU engine here",
                           onednn::Version());
  }
  if (internal::HasWord("auto gpu cpu", word)) return devices[word != "cpu" && gpus > 0 ? 1 : 0];
  if (const auto number = internal::ToInteger(word); number >= 0 && number < std::ssize(devices)) {
    return devices[*number];
  }
  PLANREG_ASSIGN(const size_t number, MatchDeviceName(names, choice));
  return devices[number];
} catch (const dnnl::error& error) {
  return internal::Error(StatusCode::kDeviceError, "oneDNN: {}", error.what());
}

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

}  // namespace planreg::importer
