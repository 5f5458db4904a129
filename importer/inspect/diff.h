// What changed from one registry to another. Every pair here is the old and then the new.
#pragma once

#include <cmath>
#include <optional>

#include "importer/inspect/registry_view.h"
#include "importer/readers/workload.h"

namespace planreg::importer {

struct PickChange {
  std::string device;
  std::string problem;
  std::string kernels[2];  // Empty where nothing fits.
  double times_ns[2] = {};

  bool is_lost() const { return kernels[1].empty(); }
  bool is_gained() const { return kernels[0].empty(); }
  bool has_times() const {
    return times_ns[0] > 0 && times_ns[1] > 0 && std::isfinite(times_ns[0] + times_ns[1]);
  }
  double loss() const { return has_times() ? times_ns[1] / times_ns[0] - 1 : 0; }
};

struct DeviceDiff {
  std::string name;
  std::string drivers[2];  // Empty where the registry has none.
  size_t problems = 0;
  double totals_ns[2] = {};
  // Of the problems with a time on both sides, the one that loses most. Its pick may be unchanged.
  std::optional<PickChange> worst;

  double loss() const { return totals_ns[0] > 0 ? totals_ns[1] / totals_ns[0] - 1 : 0; }
};

struct RegistryDiff {
  std::vector<DeviceDiff> devices;
  size_t problems = 0;
  size_t changed = 0;
  size_t lost = 0;
  size_t gained = 0;
  double totals_ns[2] = {};
  std::vector<PickChange> changes;  // Lost coverage first, then by falling loss.
  size_t kernels_added = 0;
  size_t kernels_removed = 0;
  size_t kernels_redefined = 0;

  double loss() const { return totals_ns[0] > 0 ? totals_ns[1] / totals_ns[0] - 1 : 0; }
};

// Without a workload, it takes every problem that either registry has a sample or a pin for.
Result<RegistryDiff> Compare(Layers pair, std::span<const DeviceInfo> devices,
                             std::span<const WorkloadEntry> workload, const Query& query, Api api);

}  // namespace planreg::importer
