// Realistic draws. Each picks a kind of layer and sizes for it, and then halves or doubles those
// sizes until the layer's work is near a target.
#include <algorithm>
#include <cmath>
#include <optional>

#include "importer/operations/draws/draws.h"

namespace planreg::importer {
namespace {

using internal::Random;

// The larger of its shares of the two limits.
double LoadOf(const Problem& problem, const DrawLimits& limits) {
  return std::max(problem.OperationCount() / limits.max_operations,
                  problem.ByteCount() / limits.max_bytes);
}

template <typename Predicate>
ScalableSize* PickSize(std::initializer_list<ScalableSize*> sizes, Random* random,
                       Predicate may_pick) {
  ScalableSize* picked = nullptr;
  int64_t seen = 0;
  for (ScalableSize* size : sizes) {
    if (may_pick(*size) && random->Between(0, seen++) == 0) picked = size;
  }
  return picked;
}

bool GrowOne(std::initializer_list<ScalableSize*> sizes, Random* random) {
  ScalableSize* size = PickSize(sizes, random, [](auto& s) { return 2 * s.size() <= s.most; });
  if (size == nullptr) return false;
  const bool stays_even = (size->count & (size->count - 1)) == 0;
  size->count = 2 * size->count - (stays_even ? 0 : random->Between(0, 1));
  return true;
}

bool ShrinkOne(std::initializer_list<ScalableSize*> sizes, Random* random) {
  ScalableSize* size =
      PickSize(sizes, random, [](auto& s) { return s.count > 1 && s.size() >= 2 * s.least; });
  if (size == nullptr) size = PickSize(sizes, random, [](auto& s) { return s.count > 1; });
  if (size != nullptr) size->count = (size->count + 1) / 2;
  return size != nullptr;
}

}  // namespace

ScalableSize DrawMultiple(int64_t step, int64_t least, int64_t most, bool doubles, Random* random) {
  int64_t count = random->LogUniform(std::max<int64_t>(least / step, 1), most / step);
  if (doubles) count = int64_t{1} << std::lround(std::log2(count));
  if (count * step > most) count /= 2;
  return {step, count, most, least};
}

ScalableSize DrawChannels(int64_t least, int64_t most, Random* random) {
  switch (DrawIndex({50, 38, 12}, random)) {
    case 0:
      return DrawMultiple(8, least, most, true, random);
    case 1:
      return DrawMultiple(random->OneOf({8, 16, 32, 32, 64}), least, most, false, random);
    default:
      return DrawMultiple(random->OneOf({1, 1, 2, 4}), least, most, false, random);
  }
}

ScalableSize DrawBatchSize(Random* random) {
  const int64_t most = random->OneOf({2, 32, 64, 256});
  return DrawMultiple(1, 1, most, random->Chance(0.8), random);
}

Result<Problem> RealisticDraw::Fit(std::initializer_list<ScalableSize*> sizes,
                                   const std::function<Result<Problem>()>& build) const {
  constexpr int kMostRounds = 12;
  for (int round = 0;; ++round) {
    Result<Problem> problem = build();
    if (!problem.ok() || round == kMostRounds) return problem;
    const double excess = LoadOf(*problem, limits) / target_load;
    // Growing only at first keeps it from swinging around the target.
    const bool grows = excess < 0.4 && round < 3;
    if (excess <= 1 && !grows) return problem;
    // One step changes the load by a factor of about 2 to 4.
    const int steps = std::max(1, static_cast<int>(std::abs(std::log2(excess)) * 0.7));
    bool changed = false;
    for (int i = 0; i < steps; ++i)
      changed |= grows ? GrowOne(sizes, random) : ShrinkOne(sizes, random);
    if (!changed) return problem;
  }
}

Problem RealisticDraw::Run(Result<Problem> (*attempt)(RealisticDraw&)) {
  constexpr double kLeastOperations = 1e5;  // Any less, and only the launch takes time.
  const double decades = std::max(3.0, std::log10(limits.max_operations / kLeastOperations));
  const double spread = random->Chance(0.45) ? 2 : decades;
  target_load = std::pow(10, -spread * random->Uniform());

  constexpr int kMostAttempts = 32;
  std::optional<Problem> lightest;
  for (int i = 0; i < kMostAttempts; ++i) {
    const Result<Problem> problem = attempt(*this);
    if (!problem.ok()) continue;
    if (LoadOf(*problem, limits) <= 1) return *problem;
    if (!lightest || LoadOf(*problem, limits) < LoadOf(*lightest, limits)) lightest = *problem;
  }
  return lightest.value_or(like);
}

}  // namespace planreg::importer
