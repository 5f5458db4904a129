#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/select/bucket_index.h"
#include "planreg/selector.h"

namespace planreg::internal {

// Everything that some registries hold for one device. It never changes after creation.
struct DeviceIndex {
  std::vector<Registry> registries;
  DeviceInfo entry;
  bool is_nearest = false;
  std::string staleness;
  bool uses_measured = true;
  DeviceFacts facts = {};
  double launch_ns = 0;
  std::vector<BucketIndex> buckets;

  static Result<DeviceIndex> Create(std::span<const Registry> layers,
                                    const SelectorOptions& options);

  // Null if there are no kernels for such problems.
  const BucketIndex* FindBucket(const Problem& problem) const;
};

}  // namespace planreg::internal
