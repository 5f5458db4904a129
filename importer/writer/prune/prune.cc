#include "importer/writer/prune/prune.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

namespace planreg::internal {
namespace {

// The loss on a problem that no kept kernel has a time for.
constexpr double kUncoveredLoss = 1e6;

class Pruner {
 public:
  Pruner(std::span<const PruneKernel> kernels, size_t problem_count, double max_loss)
      : kernels_(kernels), kept_(kernels.size()), losses_(kernels.size()) {
    std::vector<double> best(problem_count, std::numeric_limits<double>::infinity());
    bands_.resize(problem_count);
    for (const PruneKernel& kernel : kernels) {
      for (const auto [problem, time_ns] : kernel.times) {
        if (time_ns >= best[problem]) continue;
        best[problem] = time_ns;
        bands_[problem] = {kernel.family, std::ilogb(time_ns) / 2};
      }
    }
    for (size_t i = 0; i < kernels.size(); ++i) {
      kept_[i] = kernels[i].is_required;
      for (const auto [problem, time_ns] : kernels[i].times) {
        losses_[i].push_back(std::log(time_ns / best[problem]));
      }
    }
    // A set that was chosen for the sampled problems loses about twice as much on new ones.
    const double sampled_loss = max_loss / 2;
    for (size_t i = 0; i < problem_count; ++i) {
      uncovered_.push_back(std::isfinite(best[i]) ? kUncoveredLoss : 0);
      allowances_[bands_[i]] -= std::isfinite(best[i]) ? std::log(1 - sampled_loss) : 0;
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

  // The losses, but 0 in the bands that are within their allowance.
  std::vector<double> ExcessByProblem() const {
    std::vector<double> loss = LossByProblem();
    std::map<Band, double> left = allowances_;
    for (size_t i = 0; i < loss.size(); ++i) left[bands_[i]] -= loss[i];
    for (size_t i = 0; i < loss.size(); ++i) loss[i] = left[bands_[i]] < 0 ? loss[i] : 0;
    return loss;
  }

  bool IsGoodEnough() const {
    const std::vector<double> excess = ExcessByProblem();
    return std::all_of(excess.begin(), excess.end(), [](double loss) { return loss == 0; });
  }

  int KeptInClass(int wanted) const {
    int count = 0;
    for (size_t i = 0; i < kernels_.size(); ++i)
      count += kept_[i] && kernels_[i].coverage_class == wanted;
    return count;
  }

  size_t KeepMostUseful(int wanted_class) {
    const std::vector<double> loss = wanted_class < 0 ? ExcessByProblem() : LossByProblem();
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
  // Problems that one family wins, in times within a factor of 4, form a band. Each has its own
  // allowance, so that many problems of one size or kind cannot hide a loss on the others.
  using Band = std::pair<int, int>;
  std::vector<Band> bands_;
  std::map<Band, double> allowances_;
};

}  // namespace

std::vector<bool> ChooseKept(std::span<const PruneKernel> kernels, size_t problem_count,
                             double max_loss) {
  return Pruner(kernels, problem_count, max_loss).Run();
}

}  // namespace planreg::internal
