#pragma once

#include <span>

#include "lib/select/device_index.h"

namespace planreg::internal {

// Selector::Advise.
Advice AdviseTimings(const DeviceIndex& index, const Problem& problem, const Query& query,
                     std::span<Candidate> worth_timing);

}  // namespace planreg::internal
