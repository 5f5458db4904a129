#pragma once

#include <span>
#include <string>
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

  bool is_reorder() const { return likes[0].operation() == "reorder"; }
};

// Sorts problems into buckets. The reorders that they could need come first.
std::vector<Target> MakeTargets(std::span<const WeightedProblem> problems);

// Whether it is a batch normalisation that sums over its channels before it writes results.
bool TakesSums(const Problem& problem);

// Timings with one set of traits stand for those with another only if this is the same for both.
// Reorders differ by their layouts, and batch normalisations by their layout and their sums.
std::string RegimeOf(const Problem& like);

// The same problem with each layout `any`, or the problem itself if it has strides.
Problem WithOpenLayouts(const Problem& problem);

}  // namespace planreg::importer
