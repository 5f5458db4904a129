#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace planreg::internal {

inline constexpr double kMaxPruningLoss = 0.005;

struct PruneKernel {
  struct Time {
    uint32_t problem;
    double time_ns;
  };
  std::vector<Time> times;
  bool is_required = false;
  // At least one kernel of each class is kept. Negative: none.
  int coverage_class = -1;
  int family = 0;
};

// A small set of kernels that still has a time for every problem, and whose best times lose less
// than `max_loss` to those of all kernels in the geometric mean, for short and long problems alike.
std::vector<bool> ChooseKept(std::span<const PruneKernel> kernels, size_t problem_count,
                             double max_loss = kMaxPruningLoss);

}  // namespace planreg::internal
