#include <algorithm>
#include <cmath>
#include <optional>

#include "importer/operations/bnorm/batch_norm.h"
#include "importer/operations/draws/draws.h"

namespace planreg::importer {
namespace {

// Draws shapes until one is valid and has from `least_bytes` to `most_bytes`. Failing that, it
// gives the smallest.
template <typename Draw>
Problem DrawNormWithin(const Problem& like, double least_bytes, double most_bytes, Draw draw) {
  constexpr int kMostAttempts = 200;
  std::optional<Problem> smallest;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Result<Problem> problem = Problem::BatchNorm(draw(), like.traits());
    if (!problem.ok()) continue;
    const double bytes = problem->ByteCount();
    if (bytes >= least_bytes && bytes <= most_bytes) return *problem;
    if (!smallest || bytes < smallest->ByteCount()) smallest = *problem;
  }
  return smallest.value_or(like);
}

}  // namespace

Problem DrawRealisticBatchNorm(const Problem& like, const DrawLimits& limits,
                               internal::Random* random) {
  const DrawForm form = DrawFormOf(like);
  // Sizes spread evenly over three decades, since launches, caches and memory each rule one.
  const double most_bytes = limits.max_bytes * std::pow(10.0, -2.7 * random->Uniform());
  return DrawNormWithin(like, most_bytes / 2, most_bytes, [&] {
    // With no spatial axes all layouts are one, so such shapes say nothing about that of `like`.
    const int rank = form.RankOr(DrawIndex({0, 1, 20, 1}, random));
    const int64_t multiple = random->Chance(0.1) ? 1 : random->OneOf<int64_t>({8, 32, 32, 64});
    const int64_t side = random->LogUniform(2, rank == 3 ? 48 : 160);
    const int64_t even_side = random->Chance(0.4) ? side + side % 2 : side;
    const int64_t batch =
        random->Chance(0.8) ? int64_t{1} << random->Between(1, 8) : random->LogUniform(1, 256);
    return BatchNormShape{
        .batch = rank == 0 ? 16 * batch : batch,
        .channels = (random->LogUniform(16, 2560) + multiple - 1) / multiple * multiple,
        .spatial_rank = rank,
        .depth = std::max<int64_t>(even_side / 2, 1),
        .height = even_side,
        .width = rank == 1 ? 16 * even_side : even_side};
  });
}

Problem DrawRaggedBatchNorm(const Problem& like, internal::Random* random) {
  const DrawForm form = DrawFormOf(like);
  const int64_t multiple = random->OneOf<int64_t>({1, 1, 4, 8});
  // Few channels leave room for enough positions to take several steps and parts.
  const bool is_long = random->Chance(0.4);
  return DrawNormWithin(like, 0, 1.5e6, [&] {
    const int rank = form.RankOr(DrawIndex({1, 2, 6, 2}, random));
    const int64_t longest = rank == 1 ? 3000 : rank == 2 ? 60 : 14;
    const auto side = [&] { return random->LogUniform(is_long ? longest / 3 : 1, longest); };
    return BatchNormShape{
        .batch = random->LogUniform(is_long ? 3 : 1, rank == 0 ? 5000 : 24),
        .channels = multiple * random->LogUniform(1, (is_long ? 24 : 300) / multiple),
        .spatial_rank = rank,
        .depth = side(),
        .height = side(),
        .width = side() * random->OneOf<int64_t>({1, 1, 2}),
        .epsilon = random->OneOf({0.0625F, 1e-3F, 1e-5F})};
  });
}

}  // namespace planreg::importer
