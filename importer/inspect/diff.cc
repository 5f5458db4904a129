#include "importer/inspect/diff.h"

#include <algorithm>
#include <tuple>

#include "importer/inspect/lock_file.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

std::vector<WorkloadEntry> KnownProblems(Layers pair, std::string_view device) {
  std::map<internal::Hash128, Problem> known;
  for (const RegistryView& side : pair) {
    for (const BucketView& bucket : side.buckets) {
      if (bucket.device != device) continue;
      for (const auto& [key, sampled] : bucket.problems) known.try_emplace(key, sampled.problem);
      for (const PinView& pin : bucket.pins) {
        const Result<Problem> problem = Problem::Parse(pin.problem);
        if (problem.ok()) known.try_emplace(internal::KeyOf(*problem), *problem);
      }
    }
  }
  std::vector<WorkloadEntry> entries;
  entries.reserve(known.size());
  for (const auto& [key, problem] : known) entries.push_back({problem, problem.ToString()});
  return entries;
}

Status ComparePicks(Layers pair, const std::string& device, std::span<const WorkloadEntry> entries,
                    const Query& query, Api api, RegistryDiff* diff) {
  std::optional<Selector> selectors[2];
  DeviceDiff& own =
      diff->devices.emplace_back(DeviceDiff{.name = device, .problems = entries.size()});
  for (const int side : {0, 1}) {
    const DeviceInfo* stored = pair[side].FindDevice(device);
    if (!stored) continue;
    own.drivers[side] = stored->driver;
    PLANREG_ASSIGN(selectors[side], SelectorOver({&pair[side], 1}, device, api));
  }
  for (const WorkloadEntry& entry : entries) {
    PickChange change{device, entry.text};
    std::optional<KernelIdentity> identities[2];
    for (const int side : {0, 1}) {
      Candidate first;
      if (!selectors[side] || !selectors[side]->Select(entry.problem, {&first, 1}, query).ok())
        continue;
      change.kernels[side] = first.kernel;
      change.times_ns[side] = first.time_ns;
      identities[side] = FindIdentity({&pair[side], 1}, device, entry.problem, first.kernel);
    }
    if (change.has_times()) {
      for (const int side : {0, 1})
        own.totals_ns[side] += change.times_ns[side] * static_cast<double>(entry.count);
      if (!own.worst || change.loss() > own.worst->loss()) own.worst = change;
    }
    if (change.kernels[0] == change.kernels[1] && identities[0] == identities[1]) continue;
    ++(change.is_lost() ? diff->lost : change.is_gained() ? diff->gained : diff->changed);
    diff->changes.push_back(std::move(change));
  }
  diff->problems += own.problems;
  for (const int side : {0, 1}) diff->totals_ns[side] += own.totals_ns[side];
  return {};
}

void CompareKernels(Layers pair, std::string_view device, RegistryDiff* diff) {
  for (const int side : {0, 1}) {
    for (const BucketView& bucket : pair[side].buckets) {
      if (bucket.device != device) continue;
      const BucketView* other = pair[1 - side].FindBucket(device, bucket.requirements);
      for (const auto& [name, kernel] : bucket.kernels) {
        if (!other || !other->kernels.contains(name)) {
          ++(side == 0 ? diff->kernels_removed : diff->kernels_added);
        } else if (side == 0 && IdentityOf(kernel) != IdentityOf(other->kernels.at(name))) {
          ++diff->kernels_redefined;
        }
      }
    }
  }
}

}  // namespace

Result<RegistryDiff> Compare(Layers pair, std::span<const DeviceInfo> devices,
                             std::span<const WorkloadEntry> workload, const Query& query, Api api) {
  RegistryDiff diff;
  for (const DeviceInfo& device : devices) {
    std::vector<WorkloadEntry> known;
    if (workload.empty()) known = KnownProblems(pair, device.name);
    const std::span<const WorkloadEntry> entries = workload.empty() ? known : workload;
    const size_t removed_before = diff.kernels_removed + diff.kernels_redefined;
    PLANREG_TRY(ComparePicks(pair, device.name, entries, query, api, &diff));
    CompareKernels(pair, device.name, &diff);
    if (entries.empty() && diff.kernels_removed + diff.kernels_redefined > removed_before) {
      return internal::Invalid(
          "kernels of '{}' are gone or changed, and it has no sampled problems to show the effect "
          "on; give --workload",
          device.name);
    }
  }
  const auto gravity = [](const PickChange& change) {
    return std::tuple(change.is_lost(), !change.is_gained(), change.loss());
  };
  std::stable_sort(
      diff.changes.begin(), diff.changes.end(),
      [&](const PickChange& a, const PickChange& b) { return gravity(a) > gravity(b); });
  return diff;
}

}  // namespace planreg::importer
