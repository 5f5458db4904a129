#pragma once

#include <span>

#include "lib/select/device_index.h"

namespace planreg::internal {

// Selector::Select without its cache and miss log. There must be room for a candidate.
// `bucket` is what the index finds for the problem.
Selection Rank(const DeviceIndex& index, const BucketIndex* bucket, const Problem& problem,
               const Query& query, std::span<Candidate> candidates);

// Whether it names no kernel or family of the device, or one of its ranges no variable.
bool IsUnusableBan(const DeviceIndex& index, const BucketIndex* bucket, const Problem& problem,
                   const Ban& ban);

// The best kernel for a reorder inside another kernel's plan: one with steps and no workspace.
std::optional<Candidate> RankReorder(const DeviceIndex& index, const Problem& reorder);

}  // namespace planreg::internal
