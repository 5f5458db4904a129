#include "importer/write/prune.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace planreg::internal {
namespace {

// The loss on a problem that no kept kernel has a time for.
constexpr double kUncoveredLoss = 1e6;

class Pruner {
 public:
  Pruner(std::span<const PruneKernel> kernels, size_t problem_count)
      : kernels_(kernels), kept_(kernels.size()), losses_(kernels.size()) {
    std::vector<double> best(problem_count, std::numeric_limits<double>::infinity());
    for (const PruneKernel& kernel : kernels) {
      for (const auto [problem, time_ns] : kernel.times)
        best[problem] = std::min(best[problem], time_ns);
    }
    for (size_t i = 0; i < kernels.size(); ++i) {
      kept_[i] = kernels[i].is_required;
      for (const auto [problem, time_ns] : kernels[i].times) {
        losses_[i].push_back(std::log(time_ns / best[problem]));
      }
    }
    for (const double time_ns : best) {
      uncovered_.push_back(std::isfinite(time_ns) ? kUncoveredLoss : 0);
      allowance_ -= std::isfinite(time_ns) ? std::log(1 - kMaxPruningLoss) : 0;
    }
  }

  // Adds the most useful kernel until the loss is small, then drops those that later ones made
  // idle.
  std::vector<bool> Run() {
    std::vector<size_t> added;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const int wanted = kernels_[i].coverage_class;
      if (wanted >= 0 && KeptInClass(wanted) == 0) added.push_back(KeepMostUseful(wanted));
    }
    while (!IsGoodEnough()) added.push_back(KeepMostUseful(-1));
    for (const size_t i : added) {
      kept_[i] = false;
      const int own_class = kernels_[i].coverage_class;
      kept_[i] = !IsGoodEnough() || (own_class >= 0 && KeptInClass(own_class) == 0);
    }
    return kept_;
  }

 private:
  std::vector<double> LossByProblem() const {
    std::vector<double> loss = uncovered_;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      for (size_t j = 0; kept_[i] && j < losses_[i].size(); ++j) {
        double& current = loss[kernels_[i].times[j].problem];
        current = std::min(current, losses_[i][j]);
      }
    }
    return loss;
  }

  bool IsGoodEnough() const {
    double total = 0;
    for (const double loss : LossByProblem()) total += loss;
    return total <= allowance_;
  }

  int KeptInClass(int wanted) const {
    int count = 0;
    for (size_t i = 0; i < kernels_.size(); ++i)
      count += kept_[i] && kernels_[i].coverage_class == wanted;
    return count;
  }

  size_t KeepMostUseful(int wanted_class) {
    const std::vector<double> loss = LossByProblem();
    size_t best = 0;
    double best_gain = -1;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      if (kept_[i] || (wanted_class >= 0 && kernels_[i].coverage_class != wanted_class)) continue;
      double gain = 0;
      for (size_t j = 0; j < losses_[i].size(); ++j) {
        gain += std::max(0.0, loss[kernels_[i].times[j].problem] - losses_[i][j]);
      }
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(i, gain);
    }
    kept_[best] = true;
    return best;
  }

  std::span<const PruneKernel> kernels_;
  std::vector<bool> kept_;
  std::vector<std::vector<double>>
      losses_;  // Log of time over the best, beside each kernel's times.
  std::vector<double> uncovered_;
  double allowance_ = 0;
};

}  // namespace

std::vector<bool> ChooseKept(std::span<const PruneKernel> kernels, size_t problem_count) {
  return Pruner(kernels, problem_count).Run();
}

}  // namespace planreg::internal
