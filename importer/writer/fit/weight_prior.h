#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "importer/writer/fit/least_squares.h"
#include "importer/writer/fit/sample_table.h"

namespace planreg::internal {

// What the whole group says about one kernel's weights. Each term's weight is a power law in the
// kernel's parameters, which are recognised as the features that vary only between kernels.
class WeightPrior {
 public:
  // Every weight starts as `initial_weight`.
  WeightPrior(const SampleTable& table, const SampleRows& rows, double initial_weight);

  // Lowers the sum of the kernels' losses, of which there is one for each kernel.
  void Fit(std::span<const NonNegativeLeastSquares> losses);

  // All are positive.
  std::vector<double> Weights(size_t kernel) const { return Weights(kernel, exponents_); }

 private:
  std::vector<double> Weights(size_t kernel, std::span<const double> exponents) const;
  double Loss(std::span<const NonNegativeLeastSquares> losses,
              std::span<const double> exponents) const;
  // The exponents after one damped Gauss-Newton step.
  std::vector<double> Step(std::span<const NonNegativeLeastSquares> losses, double damping) const;

  size_t term_count_;
  double initial_weight_;
  // A column of ones, then the standardised logarithm of each parameter; indexed by kernel.
  std::vector<std::vector<double>> parameters_;
  // For each term, one for each parameter.
  std::vector<double> exponents_;
};

}  // namespace planreg::internal
