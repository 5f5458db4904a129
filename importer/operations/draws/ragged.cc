// Ragged draws. The kind of problem and the alignment of its sizes are drawn first and kept, so
// that the cap on work does not make any combination of them rare.
#include <algorithm>
#include <cmath>

#include "importer/operations/draws/draws.h"

namespace planreg::importer {

int64_t RaggedDraw::Size(int64_t most, int64_t step) const {
  const int64_t most_steps = std::max<int64_t>(most / step, 1);
  const int style = DrawIndex({1, 4, 5}, random);
  if (style == 0) return step;
  if (style == 2) return step * random->LogUniform(std::min<int64_t>(2, most_steps), most_steps);
  const int64_t tile =
      int64_t{1} << std::ilogb(random->LogUniform(std::min<int64_t>(16, most), 2 * most - 1));
  return step * (tile / step + random->OneOf({1, 1, 2, 3}));
}

Problem RaggedDraw::Run(Result<Problem> (*attempt)(RaggedDraw&)) {
  constexpr DrawLimits kSmall = {.max_operations = 1.2e7, .max_bytes = 1.5e6};
  constexpr int kMostKinds = 32;
  constexpr int kAttemptsForAKind = 12;
  const double grouped = form.forbids_groups ? 0 : 1;
  for (int kind = 0; kind < kMostKinds; ++kind) {
    channels =
        static_cast<Channels>(DrawIndex({46, 16, 14 * grouped, 19 * grouped, 5 * grouped}, random));
    window = static_cast<Window>(DrawIndex({22, 20, 10, 16, 32}, random));
    spatial_rank = 1 + DrawIndex({18, 64, 18}, random);
    alignment = random->OneOf({1, 1, 1, 1, 4, 4, 8, 16, 32, 32, 64});
    own_choice.reset();
    for (int i = 0; i < kAttemptsForAKind; ++i) {
      const Result<Problem> problem = attempt(*this);
      if (problem.ok() && problem->OperationCount() <= kSmall.max_operations &&
          problem->ByteCount() <= kSmall.max_bytes) {
        return *problem;
      }
    }
  }
  return like;
}

}  // namespace planreg::importer
