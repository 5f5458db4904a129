#include "importer/tuner/workers/steadiness.h"

#include <fmt/core.h>

#include <algorithm>

namespace planreg::importer {

std::vector<std::string> Steadiness::Warnings() const {
  constexpr size_t kLeastSamples = 20;
  constexpr double kBusySpread = 0.1;
  constexpr double kDrift = 0.1;
  std::vector<std::string> warnings;
  if (spreads_.size() >= kLeastSamples) {
    // Another program's work hits only some batches, so the median would miss it.
    std::vector<double> sorted = spreads_;
    const auto quartile = sorted.begin() + std::ssize(sorted) * 3 / 4;
    std::nth_element(sorted.begin(), quartile, sorted.end());
    if (*quartile > kBusySpread) {
      warnings.push_back(fmt::format(
          "the device looks busy: a quarter of the timings varied by {:.0f}% or more between "
          "batches; stop other work on it, and build again with --fresh",
          100 * *quartile));
    }
  }
  if (probes_ns_.empty()) return warnings;
  const auto [fastest, slowest] = std::minmax_element(probes_ns_.begin(), probes_ns_.end());
  if (const double drift = *slowest / *fastest - 1; drift > kDrift) {
    warnings.push_back(fmt::format(
        "the device's speed drifted by {:.0f}% during the build; check its clocks and cooling",
        100 * drift));
  }
  return warnings;
}

}  // namespace planreg::importer
