// What a build's stages cost, and how they share its time. The rates were measured on an H200 and
// on two CPU cores with PoCL.
#pragma once

#include <cstddef>

#include "planreg/device.h"

namespace planreg::importer {

// When a stage starts its last job, and when it abandons one, as shares of its bucket's time. What
// a stage leaves goes to the next.
struct StageEnd {
  double start_by;
  double finish_by = 1;
};
inline constexpr double kCompilingEnds = 0.72;
inline constexpr StageEnd kPresetsEnd = {0.5, kCompilingEnds};
inline constexpr StageEnd kPresetsEndBeforeExploring = {0.3, kCompilingEnds};
inline constexpr StageEnd kExploringEnds = {0.55, kCompilingEnds};
inline constexpr StageEnd kTrainingEnds = {0.88};
inline constexpr StageEnd kTrainingEndsBeforeAWorkload = {0.75};
inline constexpr StageEnd kWorkloadEnds = {0.95};  // Specialising included.
inline constexpr StageEnd kExtensionsEnd = {0.97};
inline constexpr StageEnd kUntimedChecksEnd = {0.9};

// The progress that is shown when these stages begin.
inline constexpr double kProgressAtTraining = 0.4;
inline constexpr double kProgressAtWorkload = 0.85;
inline constexpr double kProgressAtExtensions = 0.95;

struct WorkCount {
  size_t kernels = 0;
  size_t programs = 0;
  size_t samples = 0;  // Those still to be taken.
};

double EstimateSeconds(const WorkCount& work, const DeviceInfo& device, size_t workers);

// How much of the time that is left can go on measuring, so that the final fit ends within it too.
double SecondsForMeasuring(double seconds_left, size_t samples_so_far, size_t buckets,
                           const DeviceInfo& device);

}  // namespace planreg::importer
