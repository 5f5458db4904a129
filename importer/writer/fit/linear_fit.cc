#include "importer/writer/fit/linear_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "importer/writer/fit/least_squares.h"
#include "importer/writer/fit/weight_prior.h"

namespace planreg::internal {
namespace {

constexpr int kLinearRounds = 4;
// Relative errors beyond this count by their size, not by their square.
constexpr double kQuadraticError = 0.04;
// A sample that is overestimated by more than this factor loses its influence. Otherwise one
// impossibly short time would outweigh all the others.
constexpr double kSuspectFactor = 2;
// Below 1, so that the times stay anchored to what was measured.
constexpr double kSharedErrorDiscount = 0.8;
// A kernel that is always slow still needs a model.
constexpr double kLeastImportance = 0.1;
// No weight falls below this share of its prior, so that predictions stay positive.
constexpr double kLeastShareOfPrior = 1e-6;
// Terms that are times often rise together in all samples, and so could stand in for each other.
// Each keeps this share of its calibrated part, for the problems that have one without the other.
constexpr double kLeastShareOfCalibrated = 0.5;

float ToPositiveFloat(double x) {
  return static_cast<float>(
      std::clamp<double>(x, std::numeric_limits<float>::min(), std::numeric_limits<float>::max()));
}

// Reorders `values`, which must not be empty.
double QuantileOf(std::vector<double>& values, double share) {
  const auto place = values.begin() + static_cast<ptrdiff_t>(share * values.size());
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

// Alternates between the group's prior, each kernel's weights and `resident`, and the samples'
// influence. Weights are held in units in which 1 would explain a typical sample's whole time.
class LinearFitter {
 public:
  LinearFitter(const SampleTable& table, const SampleRows& rows, Shrinkage shrinkage)
      : table_(table),
        shrinkage_(shrinkage),
        kernels_(table.kernel_count()),
        influence_(table.size()),
        times_ns_(table.size()),
        importance_(table.size(), 1) {
    for (uint32_t row : rows) times_ns_[row] = table.sample(row).time_ns;
    for (uint32_t row : rows) kernels_[table.sample(row).kernel].rows.push_back(row);
    for (size_t term = 0; term < table.term_count(); ++term) units_.push_back(Unit(rows, term));
    for (Kernel& kernel : kernels_) kernel.choice = FirstChoice();
    for (const std::span<const uint32_t> problem : table.ByProblem(rows)) {
      if (table.favours_ranking()) FavourFastSamples(problem);
    }

    WeightPrior prior(table, rows, 1.0 / static_cast<double>(table.term_count()));
    for (size_t index = 0; index < kernels_.size(); ++index)
      SetFirstInfluence(kernels_[index], prior.Weights(index));
    for (int round = 0; round < kLinearRounds; ++round) {
      std::vector<NonNegativeLeastSquares> losses;
      losses.reserve(kernels_.size());
      for (const Kernel& kernel : kernels_) losses.push_back(SampleLoss(kernel, kernel.choice));
      prior.Fit(losses);
      for (size_t index = 0; index < kernels_.size(); ++index) {
        if (!kernels_[index].rows.empty()) FitKernel(kernels_[index], prior.Weights(index));
      }
      for (const std::span<const uint32_t> problem : table.ByProblem(rows))
        DiscountSharedError(problem);
      for (const Kernel& kernel : kernels_) UpdateInfluence(kernel);
    }
  }

  std::vector<LinearKernel> Results() const {
    std::vector<LinearKernel> results(kernels_.size());
    for (size_t index = 0; index < kernels_.size(); ++index) {
      const Kernel& kernel = kernels_[index];
      for (size_t term = 0; term < kernel.weights.size(); ++term)
        results[index].weights.push_back(ToPositiveFloat(kernel.weights[term] * units_[term]));
      if (!kernel.weights.empty()) results[index].resident_choice = kernel.choice;
    }
    return results;
  }

 private:
  struct Kernel {
    SampleRows rows;
    size_t choice = 0;
    std::vector<double> weights;
  };

  size_t FirstChoice() const { return std::min<size_t>(2, table_.residents().size() - 1); }

  void FavourFastSamples(std::span<const uint32_t> problem) {
    double best_ns = std::numeric_limits<double>::infinity();
    for (uint32_t row : problem) best_ns = std::min(best_ns, times_ns_[row]);
    for (uint32_t row : problem)
      importance_[row] = std::max(best_ns / times_ns_[row], kLeastImportance);
  }

  // Zero for a term that no sample has, since nothing is known about its cost.
  double Unit(const SampleRows& rows, size_t term) const {
    if (table_.terms_are_times()) return static_cast<double>(table_.term_count());
    std::vector<double> times_per_unit;
    for (uint32_t row : rows) {
      const double size = std::abs(table_.terms(row, FirstChoice())[term]);
      if (size > 0) times_per_unit.push_back(table_.sample(row).time_ns / size);
    }
    return times_per_unit.empty() ? 0 : QuantileOf(times_per_unit, 0.25);
  }

  // Predicted over measured time.
  double Ratio(uint32_t row, size_t choice, std::span<const double> weights) const {
    const std::span<const float> terms = table_.terms(row, choice);
    double time_ns = 0;
    for (size_t term = 0; term < terms.size(); ++term)
      time_ns += weights[term] * units_[term] * terms[term];
    return time_ns / times_ns_[row];
  }

  double MedianRatio(const Kernel& kernel, std::span<const double> weights) const {
    std::vector<double> ratios;
    for (uint32_t row : kernel.rows) ratios.push_back(Ratio(row, kernel.choice, weights));
    const double median = ratios.empty() ? 0 : QuantileOf(ratios, 0.5);
    return median > 0 ? median : 1;
  }

  static double Trust(double ratio) {
    return ratio > kSuspectFactor ? kSuspectFactor * kSuspectFactor / (ratio * ratio) : 1;
  }

  void SetFirstInfluence(const Kernel& kernel, std::span<const double> guess) {
    for (uint32_t row : kernel.rows) influence_[row] = Trust(Ratio(row, kernel.choice, guess));
  }

  // Takes out of a problem's times most of the error that all its kernels share. In a sparse table,
  // that error would otherwise be blamed on whichever kernels happened to meet the problem.
  void DiscountSharedError(std::span<const uint32_t> problem) {
    std::vector<double> ratios;
    for (uint32_t row : problem) {
      const Kernel& kernel = kernels_[table_.sample(row).kernel];
      times_ns_[row] = table_.sample(row).time_ns;
      ratios.push_back(Ratio(row, kernel.choice, kernel.weights));
    }
    const double shared = std::clamp(QuantileOf(ratios, 0.5), 1 / kSuspectFactor, kSuspectFactor);
    const double discount = kSharedErrorDiscount * (1 - 1 / static_cast<double>(problem.size()));
    for (uint32_t row : problem) times_ns_[row] *= 1 + discount * (shared - 1);
  }

  void UpdateInfluence(const Kernel& kernel) {
    for (uint32_t row : kernel.rows) {
      const double ratio = Ratio(row, kernel.choice, kernel.weights);
      influence_[row] =
          Trust(ratio) * kQuadraticError / std::max(kQuadraticError, std::abs(ratio - 1));
    }
  }

  NonNegativeLeastSquares SampleLoss(const Kernel& kernel, size_t choice) const {
    NonNegativeLeastSquares loss(units_.size());
    std::vector<double> shares(units_.size());
    for (uint32_t row : kernel.rows) {
      const std::span<const float> terms = table_.terms(row, choice);
      const double rate = 1 / times_ns_[row];
      for (size_t term = 0; term < terms.size(); ++term)
        shares[term] = terms[term] * units_[term] * rate;
      loss.Add(shares, 1, influence_[row] * importance_[row]);
    }
    return loss;
  }

  double LeastWeight(const Kernel& kernel) const {
    if (!table_.terms_are_times()) return 0;
    const std::vector<double> calibrated(units_.size(), 1 / units_[0]);
    return kLeastShareOfCalibrated * calibrated[0] / std::max(1.0, MedianRatio(kernel, calibrated));
  }

  void FitKernel(Kernel& kernel, std::vector<double> prior) const {
    // A kernel may be much faster or slower than its parameters suggest.
    const double scale = 1 / MedianRatio(kernel, prior);
    for (double& weight : prior) weight *= scale;

    const double least = LeastWeight(kernel);
    double lowest_loss = std::numeric_limits<double>::infinity();
    kernel.weights = prior;
    for (size_t choice = 0; choice < table_.residents().size(); ++choice) {
      NonNegativeLeastSquares loss = SampleLoss(kernel, choice);
      for (size_t term = 0; term < prior.size(); ++term) {
        const double spread = prior[term] + shrinkage_.slack * scale;
        loss.Pull(term, prior[term], shrinkage_.strength / (spread * spread));
      }
      std::vector<double> weights = loss.SolveAbove(least);
      if (const double value = loss.Loss(weights); value < lowest_loss) {
        lowest_loss = value;
        kernel.choice = choice;
        kernel.weights = std::move(weights);
      }
    }
    for (size_t term = 0; term < prior.size(); ++term)
      kernel.weights[term] = std::max(kernel.weights[term], kLeastShareOfPrior * prior[term]);
  }

  const SampleTable& table_;
  Shrinkage shrinkage_;
  std::vector<Kernel> kernels_;
  std::vector<double> units_;       // By term, in nanoseconds.
  std::vector<double> influence_;   // By row.
  std::vector<double> times_ns_;    // By row: what the weights should reproduce.
  std::vector<double> importance_;  // By row.
};

}  // namespace

float LinearKernel::PredictNs(const SampleTable& table, size_t row) const {
  const std::span<const float> terms = table.terms(row, resident_choice);
  double time_ns = 0;
  for (size_t term = 0; term < weights.size(); ++term)
    time_ns += double{weights[term]} * terms[term];
  return ToPositiveFloat(time_ns);
}

std::vector<LinearKernel> FitLinear(const SampleTable& table, const SampleRows& rows,
                                    Shrinkage shrinkage) {
  return LinearFitter(table, rows, shrinkage).Results();
}

}  // namespace planreg::internal
