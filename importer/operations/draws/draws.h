// The parts from which an operation makes the draws of draw.h.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>

#include "importer/operations/draw.h"

namespace planreg::importer {

// The freedom that a problem's traits leave to its shape.
struct DrawForm {
  // The number of spatial axes, or a matmul's batch axes, where a layout tag fixes it; else -1.
  int fixed_rank = -1;
  // Most weight tags change their meaning when a group dimension comes or goes.
  bool needs_groups = false;
  bool forbids_groups = false;

  int RankOr(int wanted) const { return fixed_rank < 0 ? wanted : fixed_rank; }
  // ConvShape::groups for this many groups.
  int64_t GroupsField(int64_t groups) const { return groups > 1 || needs_groups ? groups : 0; }
};

DrawForm DrawFormOf(const Problem& like);

// An index, with probability in proportion to its weight.
int DrawIndex(std::initializer_list<double> weights, internal::Random* random);

// Row-major apart from the last two axes.
Layout TransposedLayout(int rank);

// A size that stays a multiple of `step`, and a power of two times `step` if it starts as one.
struct ScalableSize {
  int64_t step = 1;
  int64_t count = 1;
  int64_t most = 1;   // The greatest size that it may grow to.
  int64_t least = 1;  // It shrinks below this size only when nothing else can.

  int64_t size() const { return step * count; }
};

inline ScalableSize FixedSize(int64_t size) { return {size, 1, size}; }
ScalableSize DrawMultiple(int64_t step, int64_t least, int64_t most, bool doubles,
                          internal::Random* random);
ScalableSize DrawChannels(int64_t least, int64_t most, internal::Random* random);
ScalableSize DrawBatchSize(internal::Random* random);

struct RealisticDraw {
  const Problem& like;
  DrawLimits limits;
  internal::Random* random;
  DrawForm form = DrawFormOf(like);
  double target_load = 1;  // As a share of the limits.

  // Repeats `attempt` until it gives a problem within the limits.
  Problem Run(Result<Problem> (*attempt)(RealisticDraw&));
  // Scales the sizes, which `build` reads, until the load is at most the target and not far below.
  Result<Problem> Fit(std::initializer_list<ScalableSize*> sizes,
                      const std::function<Result<Problem>()>& build) const;
};

struct RaggedDraw {
  enum Channels { kDense, kFew, kGrouped, kDepthwise, kMultiplied };
  enum Window { kPointwise, kThree, kUsual, kUnstrided, kWild };

  const Problem& like;
  internal::Random* random;
  DrawForm form = DrawFormOf(like);
  // The kind of problem, which is kept over several attempts.
  Channels channels = kDense;
  Window window = kPointwise;
  int spatial_rank = 2;
  int64_t alignment = 1;          // Of the channels, or of n and k.
  std::optional<int> own_choice;  // For an operation that has more to keep.

  // Repeats `attempt` until it gives a small problem.
  Problem Run(Result<Problem> (*attempt)(RaggedDraw&));
  // A single step, a few steps past a power of two up to `most`, or anything below that.
  int64_t Size(int64_t most, int64_t step = 1) const;
};

// These make entries for OperationTools out of one attempt at a draw.
template <auto Attempt>
Problem RealisticBy(const Problem& like, const DrawLimits& limits, internal::Random* random) {
  return RealisticDraw{like, limits, random}.Run(Attempt);
}
template <auto Attempt>
Problem RaggedBy(const Problem& like, internal::Random* random) {
  return RaggedDraw{like, random}.Run(Attempt);
}

// Shapes of convolution and matmul, which other operations borrow. `make` gives a shape's problem.
using ConvMaker = std::function<Result<Problem>(const ConvShape&)>;
using MatmulMaker = Result<Problem> (*)(const Problem& like, const MatmulShape&, const Traits&);
Result<Problem> DrawRealisticConv(const RealisticDraw& draw, const ConvMaker& make);
Result<Problem> DrawRealisticMatmul(const RealisticDraw& draw, MatmulMaker make);
ConvShape DrawRaggedConv(const RaggedDraw& draw);
MatmulShape DrawRaggedMatmul(const RaggedDraw& draw);

}  // namespace planreg::importer
