#pragma once

#include <span>
#include <vector>

#include "planreg/problem.h"

namespace planreg::importer {

struct WeightedProblem {
  Problem problem;
  int64_t count = 1;
  bool is_exact = true;  // Otherwise only its traits matter.
};

// What a build has to cover in one bucket.
struct Target {
  // One problem for each set of traits, with the layouts left open. A kernel's model is trained on
  // the first that it fits in each regime.
  std::vector<Problem> likes;
  std::vector<Problem> exact;  // The costliest first.
  double share = 0;            // Of the build's time. Shares add up to 1.

  bool is_reorder() const;
};

// Sorts problems into buckets. The reorders that they could need come first.
std::vector<Target> MakeTargets(std::span<const WeightedProblem> problems);

}  // namespace planreg::importer
