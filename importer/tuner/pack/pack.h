// Makes a registry to deploy: the kernels that a workload needs, compiled, and no samples.
#pragma once

#include <span>
#include <string>

#include "importer/tuner/device/backend.h"
#include "planreg/selector.h"
#include "planreg/writer.h"

namespace planreg::importer {

struct PackRequest {
  std::string registry;
  std::string output;
  std::span<const Problem> problems;
  SelectorOptions selector;  // With the query, as the engine will pick.
  Query query;
  WaitNotice on_wait;
};

struct PackReport {
  size_t kernels = 0;
  size_t binaries = 0;
};

// Fails with kNothingFits, and writes nothing, unless every problem has a pick.
Result<PackReport> PackRegistry(const PackRequest& request, DeviceQueue* queue);

}  // namespace planreg::importer
