// How good a registry's first picks are, against true times. docs/reference/registries.md defines
// the figures.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "importer/inspect/registry_view.h"
#include "importer/tuner/scoring/true_times.h"
#include "planreg/selector.h"

namespace planreg::importer {

// A pick's share is the best true time over its own.
struct Shares {
  double geometric_mean = 0;
  double tenth_percentile = 0;
  double worst = 0;
  double time_weighted_loss = 0;  // The picks' total time over the best total, less 1.
};

struct Score {
  std::string name;
  size_t problems = 0;
  size_t seen = 0;  // Those that the registry has samples of.
  // The first pick has no true time, so the first candidate that has one is scored.
  size_t untimed_picks = 0;
  size_t failed_picks = 0;  // Those of them that are known to fail on their problem.
  size_t unscored = 0;      // No candidate has a true time.

  // Each is empty unless a problem was scored, and the last two unless they chose for each.
  std::optional<Shares> picks;
  std::optional<Shares> fixed_order;
  std::optional<Shares> nearest_shape;
  std::optional<Shares> onednn_formula;
};

struct ScoredPick {
  std::string problem;
  std::string kernel;  // Empty if the problem is unscored.
  double time_ns = 0;
  std::string best_kernel;
  double best_time_ns = 0;
  std::string untimed_kernel;  // The first pick, if `kernel` was scored in its place.

  double share() const { return kernel.empty() ? 0 : best_time_ns / time_ns; }
};

struct Scorecard {
  Score overall;
  std::vector<Score> buckets;
  std::vector<ScoredPick> picks;  // In the order of the true times.
};

// `selector` must have been created from `layers`, whose samples the baselines are fitted to. Set
// Query::model_only unless pins and measured results should count.
Result<Scorecard> ScorePicks(Layers layers, const Selector& selector, const Query& query,
                             std::span<const TrueTimes> truths);

}  // namespace planreg::importer
