#include "lib/expr/device_facts.h"

#include <algorithm>
#include <cmath>

namespace planreg::internal {
namespace {

// What a CUDA kernel may have, static and dynamic together, once it has asked for more than 48 KiB.
double MaxSharedBytes(uint64_t compute_capability) {
  constexpr std::pair<uint64_t, int> kKibibytesFrom[] = {{120, 99}, {90, 227}, {89, 99}, {87, 163},
                                                         {86, 99},  {80, 163}, {75, 64}, {70, 96}};
  for (const auto& [capability, kibibytes] : kKibibytesFrom) {
    if (compute_capability >= capability) return kibibytes * 1024.0;
  }
  return 48 * 1024.0;
}

}  // namespace

DeviceFacts FactsOf(const DeviceInfo& device) {
  const auto limit = [](uint64_t stated) {
    return stated == 0 ? 0x1p52 : std::min(static_cast<double>(stated), 0x1p52);
  };
  DeviceFacts facts = {limit(std::max<uint64_t>(device.compute_units, 1)),
                       limit(device.max_threads),
                       limit(device.max_local_bytes),
                       limit(device.max_buffer_bytes),
                       device.is_gpu ? 1.0 : 0.0,
                       device.vendor.starts_with("NVIDIA") ? 1.0 : 0.0,
                       std::ceil(device.launch_ns),
                       std::min(static_cast<double>(device.compute_capability), 0x1p52),
                       MaxSharedBytes(device.compute_capability)};
  for (size_t i = kFirstCalibratedFact; i < facts.size(); ++i) {
    const auto found = device.calibration.find(std::string(kDeviceFactNames[i]));
    facts[i] = found == device.calibration.end() ? 1 : found->second;
  }
  return facts;
}

std::optional<uint32_t> FindDeviceFact(std::string_view name) {
  const auto* found = std::find(kDeviceFactNames.begin(), kDeviceFactNames.end(), name);
  if (found == kDeviceFactNames.end()) return std::nullopt;
  return found - kDeviceFactNames.begin();
}

}  // namespace planreg::internal
