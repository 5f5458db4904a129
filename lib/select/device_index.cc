#include "lib/select/device_index.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"

namespace planreg::internal {
namespace {

auto SortKey(const Requirements& of) {
  return std::tuple(of.direction, of.a_bits, of.b_bits, of.signature);
}

// `device`, with what it leaves empty or 0 taken from `other`.
DeviceInfo WithGapsFilled(DeviceInfo device, const DeviceInfo& other) {
  for (const auto fact : {&DeviceInfo::compute_units, &DeviceInfo::max_threads,
                          &DeviceInfo::max_local_bytes, &DeviceInfo::max_buffer_bytes}) {
    if (device.*fact == 0) device.*fact = other.*fact;
  }
  if (device.vendor.empty()) {
    device.vendor = other.vendor;
    device.is_gpu = other.is_gpu;
  }
  if (device.compute_capability == 0 && device.vendor == other.vendor) {
    device.compute_capability = other.compute_capability;
  }
  if (device.driver.empty()) device.driver = other.driver;
  if (device.launch_ns == 0) device.launch_ns = other.launch_ns;
  return device;
}

std::vector<DeviceInfo> ListDevices(std::span<const Registry> layers) {
  std::vector<DeviceInfo> devices;
  for (const Registry& layer : layers) {
    for (const DeviceInfo& device : layer.devices()) {
      const auto known = std::find_if(devices.begin(), devices.end(),
                                      [&](const auto& other) { return other.name == device.name; });
      if (known == devices.end()) {
        devices.push_back(device);
      } else {
        *known = WithGapsFilled(*known, device);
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

// A model that was fitted with no count of compute units has folded it into its weights, and would
// be wrong with the true one.
DeviceFacts FactsForLayer(DeviceInfo actual, const DeviceInfo& stored, const DeviceInfo& stated) {
  actual.calibration = stored.calibration;  // The layer's weights were fitted under it.
  const bool keeps_stored = stored.compute_units == 0 || stated.compute_units == 0;
  actual.compute_units = keeps_stored ? stored.compute_units : stated.compute_units;
  return FactsOf(actual);
}

void ReadBandwidth(DeviceIndex* index) {
  double best_gbps = 0;
  for (const auto& [name, value] : index->entry.calibration) {
    if (name.starts_with("memory_")) best_gbps = std::max(best_gbps, value);
    if (name == "cache_bytes") index->cache_bytes = value;
  }
  if (best_gbps > 0 && index->cache_bytes > 0) index->memory_ns_per_byte = 1 / best_gbps;
}

// Any operation's plans may need reorders.
bool IsPrepared(std::string_view signature, const std::vector<std::string>& operations) {
  return operations.empty() || OperationNamed(signature).is_reorder ||
         std::any_of(operations.begin(), operations.end(),
                     [&](const std::string& name) { return ServesOperation(signature, name); });
}

std::string StalenessOf(const DeviceInfo& stored, const DeviceInfo& stated) {
  if (stored.driver.empty() || stated.driver.empty() || stored.driver == stated.driver) return {};
  return fmt::format("'{}' was timed with driver {}, and now has driver {}", stored.name,
                     stored.driver, stated.driver);
}

// CUDA's machine code runs on any GPU of its compute capability. What OpenCL gives is good only for
// one device and driver.
bool CanLoad(const schema::Packing& pack, const SelectorOptions& options) {
  const DeviceInfo& stated = options.device;
  if (static_cast<Api>(pack.api()) != options.api) return false;
  if (options.api == Api::kCuda) {
    return stated.compute_capability == 0 || stated.compute_capability == pack.compute_capability();
  }
  return (stated.name.empty() || stated.name == View(pack.device())) &&
         (stated.driver.empty() || stated.driver == View(pack.driver()));
}

}  // namespace

Result<DeviceIndex> DeviceIndex::Create(std::span<const Registry> layers,
                                        const SelectorOptions& options) {
  const DeviceInfo& stated = options.device;
  if (!(stated.launch_ns >= 0 && std::isfinite(stated.launch_ns))) {
    return Invalid("the device's launch time is {}", stated.launch_ns);
  }
  DeviceIndex index;
  index.registries.assign(layers.begin(), layers.end());
  PLANREG_ASSIGN(index.entry, ChooseEntry(layers, options));
  index.is_nearest = !stated.name.empty() && stated.name != index.entry.name;
  // Plans must respect the limits of the device that will run them, so the caller's facts win.
  DeviceInfo actual = WithGapsFilled(stated, index.entry);
  // A build lowers this where the driver allows kernels fewer threads than it states for the
  // device.
  if (!stated.name.empty() && !index.is_nearest && index.entry.max_threads != 0)
    actual.max_threads = std::min(actual.max_threads, index.entry.max_threads);
  actual.launch_ns = options.price_launches ? std::ceil(actual.launch_ns) : 0;
  index.launch_ns = actual.launch_ns;
  ReadBandwidth(&index);
  index.api = options.api;
  index.compilers = options.compilers;
  index.max_buffer_bytes = actual.max_buffer_bytes == 0 ? UINT64_MAX : actual.max_buffer_bytes;

  std::map<decltype(SortKey({})), std::vector<BucketSource>> stacks;
  for (const Registry& layer : layers) {
    const auto stored =
        std::find_if(layer.devices().begin(), layer.devices().end(),
                     [&](const auto& device) { return device.name == index.entry.name; });
    if (stored == layer.devices().end()) continue;
    const std::string staleness = index.is_nearest ? "" : StalenessOf(*stored, stated);
    if (!staleness.empty() && options.stale_policy == StalePolicy::kRefuse) {
      return Error(StatusCode::kStale, "stale registry: {}", staleness);
    }
    if (index.staleness.empty()) index.staleness = staleness;
    if (const schema::Packing* pack = RegistryAccess::Of(layer).catalog().pack();
        pack && CanLoad(*pack, options)) {
      index.packed.Add(*pack);
    }
    BucketSource source{
        .facts = FactsForLayer(actual, *stored, stated),
        .uses_pins = !index.is_nearest,
        .uses_measured =
            !index.is_nearest && (staleness.empty() || options.stale_policy == StalePolicy::kKeep)};
    for (const StoredBucket& bucket : RegistryAccess::Of(layer).buckets()) {
      source.bucket = &bucket;
      if (bucket.device() == stored->name) stacks[SortKey(bucket.requirements())].push_back(source);
    }
  }
  for (const auto& [key, stack] : stacks) {
    if (!IsPrepared(stack[0].bucket->requirements().signature, options.operations)) {
      index.unprepared.push_back(stack[0].bucket->requirements());
      continue;
    }
    PLANREG_ASSIGN(BucketIndex bucket,
                   At(Describe(stack[0].bucket->requirements()), BucketIndex::Create(stack)));
    index.buckets.push_back(std::move(bucket));
  }
  for (const std::string_view type : kTypeWords) {
    index.missing_type_reasons.push_back(
        fmt::format("the device has no kernels for this operation with {} inputs", type));
  }
  return index;
}

std::string_view DeviceIndex::WhyNoBucket(const Problem& problem) const {
  if (IsEmpty(problem)) return "the batch is empty, so there is nothing to launch";
  const Requirements wanted = RequirementsOf(problem);
  if (std::find(unprepared.begin(), unprepared.end(), wanted) != unprepared.end())
    return "the selector's options do not name this operation";
  int most_matched = 0;  // Of the operation, the direction and the size of A, in that order.
  for (const BucketIndex& bucket : buckets) {
    const Requirements& has = bucket.requirements;
    const int matched = has.signature != wanted.signature   ? 0
                        : has.direction != wanted.direction ? 1
                        : has.a_bits != wanted.a_bits       ? 2
                                                            : 3;
    most_matched = std::max(most_matched, matched);
  }
  if (most_matched == 0) return "the device has no kernels for this operation";
  if (most_matched == 1) return "the device has no kernels for this operation in this direction";
  const auto type = FindVariable(wanted.signature, most_matched == 2 ? "a_type" : "b_type");
  return missing_type_reasons[static_cast<size_t>(ReadVariable(problem, type->id))];
}

double DeviceIndex::LeastTimeNs(const Problem& problem) const {
  const Operation& operation = OperationOf(problem);
  if (memory_ns_per_byte == 0 || operation.is_custom()) return 0;
  const ProblemData& data = ProblemAccess::Data(problem);
  double bytes = operation.bytes(data) - cache_bytes;
  if (bytes <= 0) return 0;
  if (operation.is_product) {
    // A stride longer than the filter skips part of the first input.
    const auto [b, m, n, k] = data.product;
    const int slot = ProductSlots(data.canonical.traits.direction)[0];
    const double skipped = std::max(data.elements[slot] - b * m * k, 0.0);
    bytes -= skipped * ElementBits(data.canonical.traits.types[slot]) / 8;
  }
  return std::max(bytes, 0.0) * memory_ns_per_byte;
}

const BucketIndex* DeviceIndex::FindBucket(const Problem& problem) const {
  if (IsEmpty(problem)) return nullptr;
  const Requirements wanted = RequirementsOf(problem);
  const auto found = std::partition_point(buckets.begin(), buckets.end(), [&](const auto& bucket) {
    return SortKey(bucket.requirements) < SortKey(wanted);
  });
  return found != buckets.end() && found->requirements == wanted ? &*found : nullptr;
}

}  // namespace planreg::internal
