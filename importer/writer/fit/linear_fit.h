#pragma once

#include <cstddef>
#include <vector>

#include "importer/writer/fit/sample_table.h"

namespace planreg::internal {

struct LinearKernel {
  std::vector<float> weights;  // Positive and finite. Empty if the kernel had no sample.
  size_t resident_choice = 0;  // An index into SampleTable::residents().

  // Positive and finite.
  float PredictNs(const SampleTable& table, size_t row) const;
};

// How firmly a kernel's weights are held to the group's prior.
struct Shrinkage {
  // Doubling a large weight costs as much as a squared relative error of this size in one sample.
  double strength;
  // Lets a weight grow although its prior is near zero; as a share of a typical time.
  double slack;
};

// Fits every kernel of the group to `rows`, on relative error.
std::vector<LinearKernel> FitLinear(const SampleTable& table, const SampleRows& rows,
                                    Shrinkage shrinkage);

}  // namespace planreg::internal
