#include "importer/tuner/device/devices.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "lib/base/error.h"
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

Result<std::vector<Device>> ListDevices(const Backend& backend) {
  OriginalEnvironment();
  PLANREG_ASSIGN(std::vector<Device> devices, backend.list_devices());
  for (size_t i = 0; i < devices.size(); ++i) {
    devices[i].backend = &backend;
    devices[i].number = i;
  }
  return devices;
}

Status CheckLaunchable(const Backend& backend, const FamilySpec& family) {
  if (family.api != Api::kCuda) return {};
  if (backend.api != Api::kCuda)
    return Error(StatusCode::kUnsupported, "{} is in CUDA C++, and needs --backend cuda",
                 family.name);
  if (backend.find_compilers().cuda_cpp) return {};
  return Error(StatusCode::kUnsupported,
               "{} is in CUDA C++, and NVRTC was not found; put libnvrtc.so on the library path",
               family.name);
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

Result<Device> ChooseDevice(const Backend& backend, std::string_view choice) {
  PLANREG_ASSIGN(const std::vector<Device> devices, ListDevices(backend));
  const std::string word = internal::LowerCase(choice);
  std::vector<std::string> names;
  for (const Device& device : devices) {
    const bool is_of_kind = device.info.is_gpu ? word == "gpu" || word == "auto" : word == "cpu";
    if (is_of_kind || word == std::to_string(device.number)) return device;
    names.push_back(device.info.name);
  }
  if (word == "auto") return devices[0];
  if (word == "gpu" || word == "cpu") {
    return Error(StatusCode::kDeviceError, "no {} device is a {}; there are: {}", backend.title,
                 word == "gpu" ? "GPU" : "CPU", fmt::join(names, ", "));
  }
  PLANREG_ASSIGN(const size_t match, MatchDeviceName(names, choice));
  return devices[match];
}

}  // namespace planreg::importer
