#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "planreg/device.h"

namespace planreg::internal {

inline constexpr std::array<std::string_view, 8> kDeviceFactNames = {
    "compute_units", "max_threads", "max_local_bytes", "max_buffer_bytes",
    "is_gpu",        "is_nvidia",   "launch_ns",       "compute_capability"};

// In the order of the names.
using DeviceFacts = std::array<double, kDeviceFactNames.size()>;

// A limit that the device does not state is no limit.
DeviceFacts FactsOf(const DeviceInfo& device);

std::optional<uint32_t> FindDeviceFact(std::string_view name);

}  // namespace planreg::internal
