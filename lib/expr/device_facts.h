#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "planreg/device.h"

namespace planreg::internal {

inline constexpr auto kDeviceFactNames = std::to_array<std::string_view>(
    {"compute_units", "max_threads", "max_local_bytes", "max_buffer_bytes", "is_gpu", "is_nvidia",
     "launch_ns", "compute_capability", "max_shared_bytes",
     // From DeviceInfo::calibration. These are floats.
     "kernel_ns", "cache_bytes", "atomic_ns", "contended_atomic_ns", "memory_copy_gbps",
     "memory_write_gbps", "memory_read_gbps", "memory_read_256_gbps", "memory_read_1024_gbps",
     "memory_read_2048_gbps", "cache_write_gbps", "cache_read_gbps", "cache_read_256_gbps",
     "cache_read_1024_gbps", "cache_read_2048_gbps", "unit_write_gbps", "unit_read_gbps",
     "unit_read_2_gbps", "unit_read_4_gbps", "unit_read_8_gbps", "unit_read_scattered_gbps",
     "memory_read_columns_gbps", "memory_write_columns_gbps", "cache_write_columns_gbps"});
inline constexpr uint32_t kFirstCalibratedFact = 9;
static_assert(kDeviceFactNames[kFirstCalibratedFact] == "kernel_ns");
inline constexpr size_t kCalibratedFactCount = kDeviceFactNames.size() - kFirstCalibratedFact;

// In the order of the names.
using DeviceFacts = std::array<double, kDeviceFactNames.size()>;

// A limit that the device does not state is no limit. A fact that was not calibrated is 1.
DeviceFacts FactsOf(const DeviceInfo& device);

std::optional<uint32_t> FindDeviceFact(std::string_view name);

}  // namespace planreg::internal
