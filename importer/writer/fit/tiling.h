// Finds from a table of timings how kernels of unknown structure cut up their work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "importer/writer/fit/formula.h"

namespace planreg::internal {

struct Tiling {
  Formula groups = {};  // The work-groups of a launch.
  Formula steps = {};   // Proportional to the length of one work-group's loop.
  int compute_units = 0;
  // The columns that vary, less copies: those of the formulas first, then parameters, then keys.
  std::vector<int> telling_columns = {};
};

struct TilingSample {
  uint32_t kernel;
  uint32_t problem;
  std::span<const double> keys;
  std::span<const double> parameters;
  double time_ns;
  double programs;  // The work-groups that were launched; 0 if unknown.
};

// `samples` are sorted by kernel, and there is at least one. With `compute_units` 0, that number is
// found too. The same samples give the same result on any machine.
Tiling FindTiling(std::span<const TilingSample> samples, int compute_units);

}  // namespace planreg::internal
