#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace planreg::internal {

// Solves matrix * x = right for a symmetric matrix with a positive diagonal and no negative
// eigenvalue. Only the lower triangle of the row-major matrix is read.
std::vector<double> SolveSymmetric(std::vector<double> matrix, std::vector<double> right);

// A least-squares problem with few unknowns, none of which may be negative. It keeps only the
// normal equations, and sums in a fixed order so that results do not depend on the processor.
class NonNegativeLeastSquares {
 public:
  explicit NonNegativeLeastSquares(size_t unknowns);

  // Adds weight * (row . x - target)^2 to the loss.
  void Add(std::span<const double> row, double target, double weight = 1);
  // Adds weight * (x[unknown] - target)^2 to the loss.
  void Pull(size_t unknown, double target, double weight);

  std::vector<double> Solve() const;
  // The same with no unknown below `least`.
  std::vector<double> SolveAbove(double least) const;
  double Loss(std::span<const double> x) const;

  // The normal equations: the sum over j of Gram(i, j) * x[j] equals Moment(i).
  double Gram(size_t i, size_t j) const { return gram_[i > j ? i * size_ + j : j * size_ + i]; }
  double Moment(size_t i) const { return moments_[i]; }

 private:
  // The unconstrained minimum over the unknowns in `free`, in their order.
  std::vector<double> SolveFree(std::span<const size_t> free) const;

  size_t size_;
  std::vector<double> gram_;  // The lower triangle is filled.
  std::vector<double> moments_;
  double target_squares_ = 0;
};

}  // namespace planreg::internal
