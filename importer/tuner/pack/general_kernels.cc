#include "importer/tuner/pack/general_kernels.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "importer/operations/draw.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// Smaller sizes are mostly switches, such as causal=1.
bool IsScaled(const ProblemKey& key) { return key.size > 1 && key.size <= INT32_MAX; }

// A registry does not hold the ranges of a user's operation, so its sizes vary around the
// example's.
Problem WithScaledSizes(const Problem& like, bool is_ragged, internal::Random* random) {
  std::vector<ProblemKey> keys = like.Keys();
  for (ProblemKey& key : keys) {
    if (!IsScaled(key)) continue;
    const int64_t multiple = is_ragged ? 1 : random->OneOf<int64_t>({1, 8, 64});
    key.size = random->LogUniform(1 + key.size / 8, key.size * 2) / multiple * multiple + multiple;
  }
  Result<Problem> scaled = Problem::FromKeys(like.operation(), keys, like.traits());
  return scaled.ok() ? *scaled : like;
}

}  // namespace

std::string WhatDrawsKeep(const Problem& like) {
  std::string kept = internal::TraitsExpression(like);
  if (!internal::IsCustom(like)) return kept;
  for (const ProblemKey& key : like.Keys())
    kept += IsScaled(key) ? " *" : " " + std::to_string(key.size);
  return kept;
}

std::vector<Problem> DrawOtherShapes(const Problem& like, bool is_ragged) {
  constexpr size_t kShapeCount = 200;
  constexpr DrawLimits kLimits = {.max_operations = 4e10, .max_bytes = 5e8};
  internal::Random random(1);
  std::vector<Problem> shapes;
  while (shapes.size() < kShapeCount) {
    shapes.push_back(internal::IsCustom(like) ? WithScaledSizes(like, is_ragged, &random)
                     : is_ragged              ? DrawRagged(like, &random)
                                              : DrawRealistic(like, kLimits, &random));
  }
  return shapes;
}

std::vector<std::string> ChooseGeneralKernels(const Selector& selector, Query query,
                                              std::span<const Problem> shapes) {
  constexpr size_t kMostKernels = 3;
  constexpr double kLeastSpeedUp = 1.25;
  query.model_only = true;
  // Logarithms of times, so that sums compare geometric means. A shape starts at its slowest.
  std::vector<double> so_far(shapes.size());
  std::map<std::string_view, std::map<size_t, double>> times;
  std::vector<Candidate> ranking(1024);
  for (size_t shape = 0; shape < shapes.size(); ++shape) {
    const size_t count = selector.Select(shapes[shape], ranking, query).count;
    for (const Candidate& candidate : std::span(ranking).first(count)) {
      if (!std::isfinite(candidate.time_ns)) continue;
      so_far[shape] = times[candidate.kernel][shape] = std::log1p(candidate.time_ns);
    }
  }
  const auto gain_of = [&](const auto& kernel) {
    double gain = 0;
    for (const auto& [shape, time] : kernel.second) gain += std::max(so_far[shape] - time, 0.0);
    return gain / static_cast<double>(shapes.size());
  };
  std::vector<std::string> chosen;
  while (chosen.size() < kMostKernels && !times.empty()) {
    const auto& best = *std::ranges::max_element(times, {}, gain_of);
    if (gain_of(best) < std::log(kLeastSpeedUp)) break;
    chosen.emplace_back(best.first);
    for (const auto& [shape, time] : best.second) so_far[shape] = std::min(so_far[shape], time);
  }
  return chosen;
}

}  // namespace planreg::importer
