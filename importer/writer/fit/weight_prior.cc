#include "importer/writer/fit/weight_prior.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "importer/writer/fit/portable_math.h"

namespace planreg::internal {
namespace {

constexpr size_t kMaxPriorParameters = 10;
constexpr int kPriorSteps = 10;
// Holds exponents that the samples do not determine near zero.
constexpr double kExponentRidge = 0.01;

// One feature's value for each kernel that has samples.
using ParameterColumn = std::vector<std::optional<float>>;

std::vector<ParameterColumn> FindKernelParameters(const SampleTable& table,
                                                  const SampleRows& rows) {
  std::vector<ParameterColumn> columns(table.feature_count(),
                                       ParameterColumn(table.kernel_count()));
  std::vector<float> features(table.feature_count());
  for (uint32_t row : rows) {
    table.ComputeFeatures(row, 0, features);
    for (size_t i = 0; i < features.size(); ++i) {
      if (columns[i].empty()) continue;
      std::optional<float>& value = columns[i][table.sample(row).kernel];
      if (std::isfinite(features[i]) && value.value_or(features[i]) == features[i]) {
        value = features[i];
      } else {
        columns[i].clear();
      }
    }
  }
  std::erase_if(columns, [](const ParameterColumn& column) { return column.empty(); });
  return columns;
}

// Empty if all kernels have the same value.
std::vector<double> StandardisedLogarithms(const ParameterColumn& column) {
  double lowest = 1;
  for (const std::optional<float>& value : column)
    lowest = std::min<double>(lowest, value.value_or(1));

  std::vector<double> logarithms(column.size());
  double count = 0, sum = 0, squares = 0;
  for (size_t kernel = 0; kernel < column.size(); ++kernel) {
    if (!column[kernel]) continue;
    logarithms[kernel] = PortableLog(*column[kernel] - lowest + 1);
    count += 1;
    sum += logarithms[kernel];
    squares += logarithms[kernel] * logarithms[kernel];
  }
  if (count == 0) return {};
  const double mean = sum / count;
  const double variance = squares / count - mean * mean;
  if (variance < 1e-6) return {};
  for (size_t kernel = 0; kernel < column.size(); ++kernel)
    if (column[kernel]) logarithms[kernel] = (logarithms[kernel] - mean) / std::sqrt(variance);
  return logarithms;
}

}  // namespace

WeightPrior::WeightPrior(const SampleTable& table, const SampleRows& rows, double initial_weight)
    : term_count_(table.term_count()), initial_weight_(initial_weight) {
  parameters_.emplace_back(table.kernel_count(), 1.0);
  for (const ParameterColumn& column : FindKernelParameters(table, rows)) {
    std::vector<double> logarithms = StandardisedLogarithms(column);
    if (!logarithms.empty() && parameters_.size() <= kMaxPriorParameters)
      parameters_.push_back(std::move(logarithms));
  }
  exponents_.resize(term_count_ * parameters_.size());
}

void WeightPrior::Fit(std::span<const NonNegativeLeastSquares> losses) {
  double lowest_loss = Loss(losses, exponents_);
  double damping = 1;
  for (int step = 0; step < kPriorSteps; ++step) {
    std::vector<double> trial = Step(losses, damping);
    if (const double loss = Loss(losses, trial); loss < lowest_loss) {
      exponents_ = std::move(trial);
      lowest_loss = loss;
      damping /= 4;
    } else {
      damping *= 8;
    }
  }
}

std::vector<double> WeightPrior::Weights(size_t kernel, std::span<const double> exponents) const {
  std::vector<double> weights(term_count_);
  for (size_t term = 0; term < term_count_; ++term) {
    double logarithm = 0;
    for (size_t p = 0; p < parameters_.size(); ++p)
      logarithm += exponents[term * parameters_.size() + p] * parameters_[p][kernel];
    weights[term] = initial_weight_ * PortableExp(std::clamp(logarithm, -20.0, 20.0));
  }
  return weights;
}

double WeightPrior::Loss(std::span<const NonNegativeLeastSquares> losses,
                         std::span<const double> exponents) const {
  double loss = 0;
  for (double exponent : exponents) loss += kExponentRidge * exponent * exponent;
  for (size_t kernel = 0; kernel < losses.size(); ++kernel)
    loss += losses[kernel].Loss(Weights(kernel, exponents));
  return loss;
}

std::vector<double> WeightPrior::Step(std::span<const NonNegativeLeastSquares> losses,
                                      double damping) const {
  const size_t size = exponents_.size();
  const size_t width = parameters_.size();
  std::vector<double> curvature(size * size);
  std::vector<double> gradient(size);
  for (size_t i = 0; i < size; ++i) {
    curvature[i * size + i] = kExponentRidge + damping;
    gradient[i] = kExponentRidge * exponents_[i];
  }

  std::vector<double> slopes(size);  // Of each weight, with respect to each of its exponents.
  for (size_t kernel = 0; kernel < losses.size(); ++kernel) {
    const NonNegativeLeastSquares& loss = losses[kernel];
    const std::vector<double> weights = Weights(kernel);
    for (size_t i = 0; i < size; ++i)
      slopes[i] = weights[i / width] * parameters_[i % width][kernel];
    for (size_t term = 0; term < term_count_; ++term) {
      double excess = -loss.Moment(term);
      for (size_t other = 0; other < term_count_; ++other)
        excess += loss.Gram(term, other) * weights[other];
      for (size_t i = term * width; i < (term + 1) * width; ++i) {
        gradient[i] += excess * slopes[i];
        for (size_t other = 0; other <= term; ++other) {
          const double factor = slopes[i] * loss.Gram(term, other);
          for (size_t j = other * width; j < (other + 1) * width; ++j)
            curvature[i * size + j] += factor * slopes[j];
        }
      }
    }
  }

  std::vector<double> exponents = SolveSymmetric(std::move(curvature), std::move(gradient));
  for (size_t i = 0; i < size; ++i) exponents[i] = exponents_[i] - exponents[i];
  return exponents;
}

}  // namespace planreg::internal
