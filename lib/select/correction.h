#pragma once

#include <span>
#include <vector>

#include "lib/expr/columns.h"
#include "lib/store/family.h"
#include "schema/residual_generated.h"

namespace planreg::internal {

// A group's residual, rearranged for lookups. What a kernel's code and parameters add to the hidden
// layer is summed ahead, and what the problem alone adds is summed once for a whole block. It
// differs from ApplyResidual only by rounding.
class Correction {
 public:
  // The residual must have been validated against the family, and outlive the result.
  Correction(const schema::Residual& residual, const Family& family);

  // Returns the kernel's row. `features` need be right only where they do not depend on the
  // problem.
  uint32_t AddKernel(uint32_t residual_index, std::span<const double> features);

  void Prefetch(uint32_t row) const {
    constexpr size_t kFloatsInLine = 16;
    for (size_t unit = 0; unit < unit_count_; unit += kFloatsInLine) {
      __builtin_prefetch(kernel_sums_.data() + row * unit_count_ + unit);
    }
  }

  // Corrects a block of linear times. Each feature, which may hold any values, is read at `places`
  // if it depends on the descriptor, and is otherwise one block.
  void Apply(const float* const* features, const uint32_t places[kBlockLanes],
             const uint32_t rows[kBlockLanes], float times_ns[kBlockLanes]) const;

 private:
  struct Input {
    schema::ResidualInput rule;
    const float* weights;  // One for each unit.
  };
  struct Evaluator;

  const schema::Residual& residual_;
  size_t unit_count_;
  std::vector<Input> kernel_inputs_;
  std::vector<Input> block_inputs_;  // Those of the problem alone come first.
  size_t problem_input_count_ = 0;
  uint32_t problem_features_ = 0;  // A bit for each that the block's inputs read, like the next.
  uint32_t lane_features_ = 0;
  std::vector<float> kernel_sums_;  // A row of units for each kernel.
};

}  // namespace planreg::internal
