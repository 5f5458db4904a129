#include "lib/cuda/driver.h"

#include <filesystem>

#include "lib/cuda/shared_library.h"

namespace planreg::cuda {
namespace {

// The driver interface has no call for it, but the library's file is named after it.
std::string ReleaseOf(const Driver& driver) {
  constexpr std::string_view kPrefix = "libcuda.so.";
  Dl_info where{};
  if (dladdr(reinterpret_cast<void*>(driver.init), &where) == 0) return {};
  std::error_code ignored;
  const std::string name = std::filesystem::canonical(where.dli_fname, ignored).filename();
  const bool has_release = name.starts_with(kPrefix) && name.size() > kPrefix.size() + 3;
  return has_release ? name.substr(kPrefix.size()) : "";
}

Result<Driver> OpenDriver() {
  PLANREG_ASSIGN(void* library, OpenLibrary("libcuda.so.1"));
  Driver driver;
#define PLANREG_FIND(name, symbol, ...) PLANREG_TRY(FindFunction(library, #symbol, &driver.name));
  PLANREG_CUDA_FUNCTIONS(PLANREG_FIND)
#undef PLANREG_FIND
  static_cast<void>(FindFunction(library, "cuFuncGetParamInfo", &driver.parameter_info));
  PLANREG_TRY(driver.Check(driver.init(0), "starting it"));
  driver.version(&driver.cuda_version);
  driver.release = ReleaseOf(driver);
  return driver;
}

}  // namespace

Status Driver::Describe(int code, std::string_view action) const {
  const char* name = nullptr;
  error_name(code, &name);
  return internal::Error(
      code == kOutOfMemoryCode ? StatusCode::kOutOfMemory : StatusCode::kDeviceError,
      "{} failed: {}", action, name ? name : fmt::format("CUDA error {}", code));
}

int Driver::Attribute(int device, DeviceAttribute attribute) const {
  int value = 0;
  return device_attribute(&value, attribute, device) == 0 ? value : 0;
}

int Driver::ComputeCapability(int device) const {
  return 10 * Attribute(device, DeviceAttribute::kCapabilityMajor) +
         Attribute(device, DeviceAttribute::kCapabilityMinor);
}

Result<const Driver*> LoadDriver() {
  // Never destroyed, since a launcher in a static variable may need it at exit.
  static const auto& driver = *new Result<Driver>(OpenDriver());
  if (!driver.ok()) return internal::At("no NVIDIA driver for CUDA 12 or later", driver.status());
  return &*driver;
}

Result<DeviceInfo> DescribeDevice(int ordinal) {
  PLANREG_ASSIGN(const Driver* driver, LoadDriver());
  int device = 0;
  std::array<char, 256> name{};
  size_t memory_bytes = 0;
  const std::string action = fmt::format("querying CUDA device {}", ordinal);
  PLANREG_TRY(driver->Check(driver->device_at(&device, ordinal), action));
  PLANREG_TRY(driver->Check(driver->device_name(name.data(), name.size() - 1, device), action));
  PLANREG_TRY(driver->Check(driver->device_memory(&memory_bytes, device), action));
  const auto fact = [&](DeviceAttribute attribute) -> uint64_t {
    return driver->Attribute(device, attribute);
  };
  const uint64_t capability = driver->ComputeCapability(device);
  return DeviceInfo{
      .name = name.data(),
      .vendor = "NVIDIA Corporation",
      .driver = driver->release,
      .compute_units = fact(DeviceAttribute::kMultiprocessors),
      .max_threads = fact(DeviceAttribute::kMaxThreads),
      // On Hopper, a kernel's own arrays may fill the multiprocessor's memory.
      .max_local_bytes = fact(capability == 90 ? DeviceAttribute::kMaxSharedBytes
                                               : DeviceAttribute::kMaxStaticSharedBytes),
      .max_buffer_bytes = memory_bytes,
      .compute_capability = capability};
}

}  // namespace planreg::cuda
