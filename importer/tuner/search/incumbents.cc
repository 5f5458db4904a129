#include "importer/tuner/search/incumbents.h"

#include <algorithm>

#include "lib/problem/normal.h"

namespace planreg::importer {
namespace {

// The margin is the larger spread of the two timings, within these bounds.
constexpr double kLeastMargin = 0.02;
constexpr double kMostMargin = 0.2;

bool IsClearlyFaster(const Outcome& challenger, const Outcome& incumbent) {
  const double margin =
      std::clamp(std::max(challenger.spread, incumbent.spread), kLeastMargin, kMostMargin);
  return challenger.time_ns * (1 + margin) < incumbent.time_ns;
}

}  // namespace

void Incumbents::Add(const BucketView& bucket) {
  for (const auto& [key, sampled] : bucket.problems) {
    if (!sampled.is_exact || sampled.times.empty()) continue;
    winners_[key] = std::ranges::min(sampled.times, {}, &KernelTime::time_ns).kernel;
  }
}

void Incumbents::Defend(std::span<const Problem> problems, KernelTable* table) const {
  std::deque<SearchedKernel>& kernels = table->kernels();
  for (const Problem& problem : problems) {
    const internal::Hash128 key = internal::KeyOf(problem);
    const auto winner = winners_.find(key);
    if (winner == winners_.end()) continue;
    const auto incumbent = std::find_if(kernels.begin(), kernels.end(), [&](const auto& kernel) {
      return kernel.name == winner->second && !kernel.is_rejected && kernel.TimeOn(problem);
    });
    if (incumbent == kernels.end()) continue;
    const Outcome& standing = incumbent->findings[key].outcome;
    std::vector<SearchedKernel*> challengers;
    bool is_beaten = false;
    for (SearchedKernel& kernel : kernels) {
      const std::optional<double> time_ns = kernel.TimeOn(problem);
      if (&kernel == &*incumbent || kernel.is_rejected || !time_ns || *time_ns > standing.time_ns)
        continue;
      challengers.push_back(&kernel);
      is_beaten |= IsClearlyFaster(kernel.findings[key].outcome, standing);
    }
    for (SearchedKernel* challenger : challengers) {
      if (!is_beaten) challenger->findings.erase(key);
    }
  }
}

}  // namespace planreg::importer
