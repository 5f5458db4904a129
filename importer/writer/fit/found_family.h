// Imported kernels of a custom operation get a new family record at each fit, whose cost model has
// the formulas that were found in their timings.
#pragma once

#include <memory>
#include <span>

#include "importer/writer/contents.h"

namespace planreg::internal {

bool FindsItsTiling(const Family& family);

// Kernels that were added since the last fit have another record than their relatives. This puts
// those with the same parameter names in one group.
void JoinGroupsThatFindTilings(DraftBucket* bucket);

// `kernels` are of `family`, which the result replaces.
std::shared_ptr<const Family> FindTiledFamily(const DraftBucket& bucket,
                                              std::span<DraftKernel* const> kernels,
                                              const std::shared_ptr<const Family>& family,
                                              const DeviceFacts& device);

// Brings the keys of the groups, and the kernels' family ids, up to date with the groups' records.
void FileGroupsByFamily(DraftBucket* bucket);

}  // namespace planreg::internal
