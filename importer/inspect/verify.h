#pragma once

#include "importer/inspect/registry_view.h"
#include "importer/readers/workload.h"

namespace planreg::importer {

struct Verdict {
  std::vector<std::string> faults;
  size_t plans = 0;  // How many were checked.
};

// Opening a registry shows that its records are well formed. This shows that they work together,
// and that something fits each problem of the workload for a caller with `api`. With a packed
// registry, that caller is taken to have no compiler.
Result<Verdict> Verify(Layers layers, std::span<const DeviceInfo> devices,
                       std::span<const WorkloadEntry> workload, const Query& limits, Api api);

}  // namespace planreg::importer
