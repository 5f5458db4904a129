#pragma once

#include <cstddef>
#include <vector>

namespace planreg::internal {

// By problem, then by kernel: the logarithm of a time over the problem's best.
using LossTable = std::vector<std::vector<double>>;

struct FewestKernels {
  std::vector<size_t> kept;
  // Entry i is what the same rule keeps without the problems whose number, modulo the number of
  // entries, is i.
  std::vector<std::vector<size_t>> kept_without;
};

// The fewest kernels whose best times lose under 1% on held-out problems, in the geometric mean, or
// each problem's winner if there are too few to tell. At most `max_kernels`, unless that is 0. The
// table must not be empty.
FewestKernels ChooseFewest(const LossTable& losses, size_t max_kernels);

}  // namespace planreg::internal
