#include "importer/backends/opencl/devices.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "lib/opencl/handles.h"
#include "lib/problem/words.h"

namespace planreg::importer {

using internal::Error;

namespace {

// Both are in lower case. A number may be taken from the letters before it: "200" of "h200".
bool HasWholePart(std::string_view name, std::string_view part) {
  using internal::IsDigit, internal::IsLower;
  if (part.empty()) return true;
  const auto is_in_word = [](char c) { return IsLower(c) || IsDigit(c); };
  for (size_t at = name.find(part); at != name.npos; at = name.find(part, at + 1)) {
    const size_t end = at + part.size();
    const char before = at == 0 ? ' ' : name[at - 1];
    const bool starts_inside =
        IsDigit(part[0]) ? IsDigit(before) : IsLower(part[0]) && is_in_word(before);
    const bool ends_inside = end < name.size() && is_in_word(part.back()) && is_in_word(name[end]);
    if (!starts_inside && !ends_inside) return true;
  }
  return false;
}

}  // namespace

const std::vector<std::string>& OriginalEnvironment() {
  static const std::vector<std::string> copy = [] {
    std::vector<std::string> entries;
    for (char** entry = environ; *entry; ++entry) entries.emplace_back(*entry);
    return entries;
  }();
  return copy;
}

Result<std::vector<Device>> ListDevices() {
  OriginalEnvironment();
  constexpr cl_uint kMaxListed = 64;
  cl_platform_id platforms[kMaxListed];
  cl_uint platform_count = 0;
  if (clGetPlatformIDs(kMaxListed, platforms, &platform_count) != CL_SUCCESS) platform_count = 0;
  std::vector<Device> devices;
  for (cl_platform_id platform : std::span(platforms, std::min(platform_count, kMaxListed))) {
    cl_device_id ids[kMaxListed];
    cl_uint count = 0;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMaxListed, ids, &count) != CL_SUCCESS)
      continue;
    for (cl_device_id id : std::span(ids, std::min(count, kMaxListed))) {
      PLANREG_ASSIGN(DeviceInfo info, opencl::DescribeDevice(id));
      devices.push_back(
          {id, devices.size(), opencl::QueryText(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
           opencl::QueryValue<cl_ulong>(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE),
           std::move(info)});
    }
  }
  if (devices.empty()) {
    return Error(
        StatusCode::kDeviceError,
        "no OpenCL device was found; install the GPU's driver, or pocl-opencl-icd for the CPU");
  }
  return devices;
}

Result<size_t> MatchDeviceName(const std::vector<std::string>& names, std::string_view choice) {
  const size_t equal = std::find(names.begin(), names.end(), choice) - names.begin();
  if (equal < names.size()) return equal;
  const std::string part = internal::LowerCase(choice);
  const bool has_whole_name = std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    return internal::LowerCase(name) == part;
  });
  size_t match = names.size();
  for (size_t i = names.size(); i-- > 0;) {
    const std::string name = internal::LowerCase(names[i]);
    if (has_whole_name ? name != part : !HasWholePart(name, part)) continue;
    if (match < names.size() && names[match] != names[i]) {
      return internal::Invalid("'{}' could be '{}' or '{}'", choice, names[i], names[match]);
    }
    match = i;
  }
  if (match < names.size()) return match;
  return Error(StatusCode::kUnknownDevice, "no device matches '{}'; there are: {}", choice,
               fmt::join(names, ", "));
}

Result<Device> ChooseDevice(std::string_view choice) {
  PLANREG_ASSIGN(const std::vector<Device> devices, ListDevices());
  std::vector<std::string> names;
  for (const Device& device : devices) {
    const bool is_of_kind =
        device.info.is_gpu ? choice == "gpu" || choice == "auto" : choice == "cpu";
    if (is_of_kind || choice == std::to_string(device.number)) return device;
    names.push_back(device.info.name);
  }
  if (choice == "auto") return devices[0];
  if (choice == "gpu" || choice == "cpu") {
    return Error(StatusCode::kDeviceError, "no OpenCL device is a {}; there are: {}",
                 choice == "gpu" ? "GPU" : "CPU", fmt::join(names, ", "));
  }
  PLANREG_ASSIGN(const size_t match, MatchDeviceName(names, choice));
  return devices[match];
}

}  // namespace planreg::importer
