#include "importer/writer/fit/least_squares.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace planreg::internal {

// Cholesky's method, in place. The slightly raised diagonal keeps it defined when columns are
// dependent.
std::vector<double> SolveSymmetric(std::vector<double> matrix, std::vector<double> right) {
  constexpr double kRidge = 1e-10;
  const size_t size = right.size();
  for (size_t i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    for (size_t j = 0; j <= i; ++j) {
      const double* above = &matrix[j * size];
      double rest = row[j];
      for (size_t p = 0; p < j; ++p) rest -= row[p] * above[p];
      row[j] = j < i ? rest / above[j] : std::sqrt(std::max(rest, 0.0) + kRidge * row[j]);
    }
    for (size_t p = 0; p < i; ++p) right[i] -= row[p] * right[p];
    right[i] /= row[i];
  }
  for (size_t i = size; i-- > 0;) {
    for (size_t p = i + 1; p < size; ++p) right[i] -= matrix[p * size + i] * right[p];
    right[i] /= matrix[i * size + i];
  }
  return right;
}

NonNegativeLeastSquares::NonNegativeLeastSquares(size_t unknowns)
    : size_(unknowns), gram_(unknowns * unknowns), moments_(unknowns) {}

void NonNegativeLeastSquares::Add(std::span<const double> row, double target, double weight) {
  for (size_t i = 0; i < size_; ++i) {
    const double weighted = weight * row[i];
    for (size_t j = 0; j <= i; ++j) gram_[i * size_ + j] += weighted * row[j];
    moments_[i] += weighted * target;
  }
  target_squares_ += weight * target * target;
}

void NonNegativeLeastSquares::Pull(size_t unknown, double target, double weight) {
  gram_[unknown * size_ + unknown] += weight;
  moments_[unknown] += weight * target;
  target_squares_ += weight * target * target;
}

double NonNegativeLeastSquares::Loss(std::span<const double> x) const {
  double loss = target_squares_;
  for (size_t i = 0; i < size_; ++i) {
    loss -= 2 * x[i] * moments_[i];
    for (size_t j = 0; j < size_; ++j) loss += x[i] * Gram(i, j) * x[j];
  }
  return loss;
}

std::vector<double> NonNegativeLeastSquares::SolveFree(std::span<const size_t> free) const {
  std::vector<double> matrix(free.size() * free.size());
  std::vector<double> right(free.size());
  for (size_t i = 0; i < free.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) matrix[i * free.size() + j] = Gram(free[i], free[j]);
    right[i] = moments_[free[i]];
  }
  return SolveSymmetric(std::move(matrix), std::move(right));
}

std::vector<double> NonNegativeLeastSquares::SolveAbove(double least) const {
  if (least == 0) return Solve();
  NonNegativeLeastSquares excess = *this;
  for (size_t i = 0; i < size_; ++i) {
    for (size_t j = 0; j < size_; ++j) excess.moments_[i] -= Gram(i, j) * least;
  }
  std::vector<double> x = excess.Solve();
  for (double& value : x) value += least;
  return x;
}

// The active-set method of Lawson and Hanson.
std::vector<double> NonNegativeLeastSquares::Solve() const {
  // Start from all unknowns less those that come out negative, which is often the answer already.
  std::vector<double> x(size_);
  std::vector<size_t> free;
  for (size_t i = 0; i < size_; ++i)
    if (Gram(i, i) > 0) free.push_back(i);
  do {
    const std::vector<double> goal = SolveFree(free);
    for (size_t i = 0; i < free.size(); ++i) x[free[i]] = goal[i] > 0 ? goal[i] : 0;
  } while (std::erase_if(free, [&](size_t i) { return x[i] == 0; }) > 0);

  for (size_t round = 0; round < 3 * size_; ++round) {
    size_t steepest = size_;
    double steepest_slope = 1e-7 * std::sqrt(target_squares_);
    for (size_t i = 0; i < size_; ++i) {
      if (x[i] > 0 || Gram(i, i) <= 0) continue;
      double slope = moments_[i];
      for (size_t j : free) slope -= Gram(i, j) * x[j];
      slope /= std::sqrt(Gram(i, i));
      if (slope > steepest_slope) {
        steepest = i;
        steepest_slope = slope;
      }
    }
    if (steepest == size_) break;
    free.push_back(steepest);

    // Move towards the free minimum; an unknown that reaches zero on the way is fixed there.
    for (bool blocked = true; blocked;) {
      const std::vector<double> goal = SolveFree(free);
      double step = 1;
      size_t blocker = size_;
      for (size_t i = 0; i < free.size(); ++i) {
        if (goal[i] >= 0) continue;
        const double reach = x[free[i]] / (x[free[i]] - goal[i]);
        if (reach < step) {
          step = reach;
          blocker = free[i];
        }
      }
      for (size_t i = 0; i < free.size(); ++i) {
        const double moved = x[free[i]] + step * (goal[i] - x[free[i]]);
        x[free[i]] = free[i] != blocker && moved > 0 ? moved : 0;
      }
      std::erase_if(free, [&](size_t i) { return x[i] == 0; });
      blocked = blocker != size_;
    }
  }
  return x;
}

}  // namespace planreg::internal
