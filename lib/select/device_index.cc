#include "lib/select/device_index.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace planreg::internal {
namespace {

auto SortKey(const Requirements& of) {
  return std::tuple(of.direction, of.a_bits, of.b_bits, of.signature);
}

// The distinct devices, each as the uppermost registry that has it describes it.
std::vector<DeviceInfo> ListDevices(std::span<const Registry> layers) {
  std::vector<DeviceInfo> devices;
  for (const Registry& layer : layers) {
    for (const DeviceInfo& device : layer.devices()) {
      if (std::none_of(devices.begin(), devices.end(),
                       [&](const DeviceInfo& known) { return known.name == device.name; })) {
        devices.push_back(device);
      }
    }
  }
  return devices;
}

// Smaller is nearer: the kind of device matters most, then the vendor, then the size.
auto Distance(const DeviceInfo& wanted, const DeviceInfo& entry) {
  const auto [fewer, more] = std::minmax(wanted.compute_units, entry.compute_units);
  const double size_ratio = fewer == 0 ? 1 : static_cast<double>(more) / static_cast<double>(fewer);
  const auto shared_prefix =
      std::mismatch(wanted.name.begin(), wanted.name.end(), entry.name.begin(), entry.name.end());
  return std::tuple(wanted.is_gpu != entry.is_gpu, wanted.vendor != entry.vendor, size_ratio,
                    wanted.name.end() - shared_prefix.first, std::string_view(entry.name));
}

Result<DeviceInfo> ChooseEntry(std::span<const Registry> layers, const SelectorOptions& options) {
  const DeviceInfo& wanted = options.device;
  const std::vector<DeviceInfo> devices = ListDevices(layers);
  if (devices.empty()) return Error(StatusCode::kUnknownDevice, "the registry has no devices");
  std::string names;
  for (const DeviceInfo& device : devices) {
    if (device.name == wanted.name || (wanted.name.empty() && devices.size() == 1)) return device;
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", device.name);
  }
  if (wanted.name.empty()) {
    return Error(StatusCode::kUnknownDevice, "name one of the registry's devices: {}", names);
  }
  if (!options.allow_nearest_device) {
    return Error(StatusCode::kUnknownDevice, "the registry has no entry for '{}'; it has {}",
                 wanted.name, names);
  }
  return *std::min_element(devices.begin(), devices.end(), [&](const auto& a, const auto& b) {
    return Distance(wanted, a) < Distance(wanted, b);
  });
}

// Plans must respect the limits of the device that will run them, so the caller's facts win.
DeviceInfo WithCallersFacts(DeviceInfo device, const SelectorOptions& options) {
  const DeviceInfo& stated = options.device;
  for (const auto fact : {&DeviceInfo::compute_units, &DeviceInfo::max_threads,
                          &DeviceInfo::max_local_bytes, &DeviceInfo::max_buffer_bytes}) {
    if (stated.*fact != 0) device.*fact = stated.*fact;
  }
  const bool is_other_vendor = !stated.vendor.empty() && stated.vendor != device.vendor;
  if (stated.compute_capability != 0 || is_other_vendor)
    device.compute_capability = stated.compute_capability;
  if (!stated.vendor.empty()) {
    device.vendor = stated.vendor;
    device.is_gpu = stated.is_gpu;
  }
  if (stated.launch_ns > 0) device.launch_ns = stated.launch_ns;
  if (!options.price_launches) device.launch_ns = 0;
  return device;
}

std::string FindStaleness(std::span<const Registry> layers, const DeviceInfo& entry,
                          const std::string& driver) {
  for (const Registry& layer : layers) {
    for (const DeviceInfo& device : layer.devices()) {
      if (device.name != entry.name || driver.empty() || device.driver.empty() ||
          device.driver == driver) {
        continue;
      }
      return fmt::format("'{}' was timed with driver {}, and now has driver {}", device.name,
                         device.driver, driver);
    }
  }
  return {};
}

}  // namespace

Result<DeviceIndex> DeviceIndex::Create(std::span<const Registry> layers,
                                        const SelectorOptions& options) {
  DeviceIndex index;
  index.registries.assign(layers.begin(), layers.end());
  PLANREG_ASSIGN(index.entry, ChooseEntry(layers, options));
  index.is_nearest = !options.device.name.empty() && options.device.name != index.entry.name;
  if (!index.is_nearest)
    index.staleness = FindStaleness(layers, index.entry, options.device.driver);
  const bool is_stale = !index.staleness.empty();
  if (is_stale && options.stale_policy == StalePolicy::kRefuse) {
    return Error(StatusCode::kUnknownDevice, "stale registry: {}", index.staleness);
  }
  index.uses_measured =
      !index.is_nearest && !(is_stale && options.stale_policy == StalePolicy::kModelsOnly);
  index.facts = FactsOf(WithCallersFacts(index.entry, options));
  index.launch_ns = index.facts[*FindDeviceFact("launch_ns")];

  std::map<decltype(SortKey({})), std::vector<const StoredBucket*>> stacks;
  for (const Registry& layer : layers) {
    for (const StoredBucket& bucket : RegistryAccess::Of(layer).buckets()) {
      if (bucket.device() == index.entry.name) {
        stacks[SortKey(bucket.requirements())].push_back(&bucket);
      }
    }
  }
  for (const auto& [key, stack] : stacks) {
    PLANREG_ASSIGN(BucketIndex bucket,
                   At(Describe(stack[0]->requirements()), BucketIndex::Create(stack, index.facts)));
    index.buckets.push_back(std::move(bucket));
  }
  return index;
}

const BucketIndex* DeviceIndex::FindBucket(const Problem& problem) const {
  const Requirements wanted = RequirementsOf(problem);
  const auto found = std::partition_point(buckets.begin(), buckets.end(), [&](const auto& bucket) {
    return SortKey(bucket.requirements) < SortKey(wanted);
  });
  return found != buckets.end() && found->requirements == wanted ? &*found : nullptr;
}

}  // namespace planreg::internal
