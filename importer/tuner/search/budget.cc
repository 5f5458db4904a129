#include "importer/tuner/search/budget.h"

#include <algorithm>
#include <thread>

namespace planreg::importer {
namespace {

constexpr double kFitSecondsPerSample = 0.35e-3;

double SecondsPerSample(const DeviceInfo& device) { return device.is_gpu ? 1.1e-3 : 12e-3; }

}  // namespace

double EstimateSeconds(const WorkCount& work, const DeviceInfo& device, size_t workers) {
  // With its checks, and a second compilation for the extensions of those that are kept.
  const double seconds_per_program = device.is_gpu ? 2.5 : 5;
  return static_cast<double>(work.programs) * seconds_per_program / static_cast<double>(workers) +
         static_cast<double>(work.samples) * (SecondsPerSample(device) + kFitSecondsPerSample / 2);
}

double SecondsForMeasuring(double seconds_left, size_t samples_so_far, size_t buckets,
                           const DeviceInfo& device) {
  constexpr double kFixedSeconds = 1.5;
  constexpr double kSpareShare = 0.03;
  // Families are fitted side by side, and one has about half of a bucket's samples.
  const auto threads = static_cast<double>(
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 2 * std::max<size_t>(buckets, 1)));
  const double fit_seconds = kFitSecondsPerSample / threads;
  return (seconds_left * (1 - kSpareShare) - kFixedSeconds -
          fit_seconds * static_cast<double>(samples_so_far)) /
         (1 + fit_seconds / SecondsPerSample(device));
}

}  // namespace planreg::importer
