#pragma once

#include <map>
#include <vector>

#include "importer/writer/contents.h"

namespace planreg::internal {

// A timing, beside its prediction by a model that saw nothing of the problem.
struct HeldOutTime {
  const DraftKernel* kernel;
  double predicted_ns;
  double measured_ns;
};
using HeldOutTimes = std::map<Hash128, std::vector<HeldOutTime>>;  // By problem.

// Prunes a bucket that was just fitted, as its settings say, and records how well the rest pick.
void ChooseActiveKernels(const DeviceFacts& device, const HeldOutTimes& held_out,
                         DraftBucket* bucket);

}  // namespace planreg::internal
