#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "importer/writer/fit/fit.h"

namespace planreg::internal {

// Indices into a SampleTable, in ascending order.
using SampleRows = std::vector<uint32_t>;

// A group's usable samples, sorted by problem and kernel, with their terms under every value of
// `resident` that the fit tries.
class SampleTable {
 public:
  // Keeps a reference to `input`.
  explicit SampleTable(const FitInput& input);

  size_t size() const { return samples_.size(); }
  size_t kernel_count() const { return input_.kernel_count; }
  size_t term_count() const { return input_.term_count; }
  size_t feature_count() const { return input_.feature_count; }
  bool terms_are_times() const { return input_.terms_are_times; }
  bool favours_ranking() const { return input_.favours_ranking; }
  std::span<const int> residents() const { return residents_; }

  const FitSample& sample(size_t row) const { return samples_[row]; }
  // `choice` is an index into residents().
  std::span<const float> terms(size_t row, size_t choice) const {
    return {terms_.data() + (row * residents_.size() + choice) * term_count(), term_count()};
  }
  void ComputeFeatures(size_t row, size_t choice, std::span<float> features) const;

  // Cuts `rows` into one run for each problem.
  std::vector<std::span<const uint32_t>> ByProblem(const SampleRows& rows) const;

 private:
  const FitInput& input_;
  std::span<const int> residents_;
  std::vector<FitSample> samples_;
  std::vector<float> terms_;
};

}  // namespace planreg::internal
