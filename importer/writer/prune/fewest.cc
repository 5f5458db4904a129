#include "importer/writer/prune/fewest.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace planreg::internal {
namespace {

constexpr double kMostHeldOutLoss = 0.01;
constexpr size_t kFewestProblemsToTell = 12;
constexpr size_t kMostPruningFolds = 16;

// Lists kernels, each time the one that most lowers the loss on some of the problems. Once each of
// those has its winner, it starts again with the rest, which lists the runners-up.
class UsefulOrder {
 public:
  UsefulOrder(const LossTable& losses, std::vector<size_t> problems)
      : losses_(losses), problems_(std::move(problems)), least_(losses.size(), kNoKernelLoss) {}

  const std::vector<size_t>& listed() const { return listed_; }

  std::set<size_t> Winners() const {
    std::set<size_t> winners;
    for (const size_t i : problems_)
      winners.insert(std::min_element(losses_[i].begin(), losses_[i].end()) - losses_[i].begin());
    return winners;
  }

  // Some kernel must be unlisted.
  size_t ListNext() {
    auto [best, gain] = MostUseful();
    if (gain == 0) {
      std::fill(least_.begin(), least_.end(), kNoKernelLoss);
      best = MostUseful().first;
    }
    for (const size_t i : problems_) least_[i] = std::min(least_[i], losses_[i][best]);
    return listed_.emplace_back(best);
  }

 private:
  static constexpr double kNoKernelLoss = 1000;

  std::pair<size_t, double> MostUseful() const {
    std::vector<double> gains(losses_[0].size());
    for (const size_t i : problems_) {
      for (size_t kernel = 0; kernel < gains.size(); ++kernel)
        gains[kernel] += std::max(0.0, least_[i] - losses_[i][kernel]);
    }
    for (const size_t kernel : listed_) gains[kernel] = -1;
    const auto best = std::max_element(gains.begin(), gains.end());
    return {best - gains.begin(), *best};
  }

  const LossTable& losses_;
  std::vector<size_t> problems_;
  std::vector<size_t> listed_;
  std::vector<double> least_;  // By problem.
};

// The search stops at the first mean that is low, which may be by luck. So it must be low by half
// its standard error.
bool IsSurelySmall(const std::vector<double>& losses) {
  const auto count = static_cast<double>(losses.size());
  double mean = 0, variance = 0;
  for (const double loss : losses) mean += loss / count;
  for (const double loss : losses) variance += (loss - mean) * (loss - mean) / (count - 1);
  return mean + std::sqrt(variance / count) / 2 < kMostHeldOutLoss;
}

// Each problem's winner or, if those are more than `most`, the most useful kernels.
std::vector<size_t> ListWinners(UsefulOrder order, size_t most) {
  const std::set<size_t> winners = order.Winners();
  if (!winners.empty() && winners.size() <= most) return {winners.begin(), winners.end()};
  while (order.listed().size() < most) order.ListNext();
  return order.listed();
}

}  // namespace

FewestKernels ChooseFewest(const LossTable& losses, size_t max_kernels) {
  const size_t most = max_kernels > 0 ? std::min(max_kernels, losses[0].size()) : losses[0].size();
  const size_t fold_count = std::min(losses.size(), kMostPruningFolds);
  const auto order_without = [&](size_t fold) {
    std::vector<size_t> problems;
    for (size_t i = 0; i < losses.size(); ++i) {
      if (i % fold_count != fold) problems.push_back(i);
    }
    return UsefulOrder(losses, std::move(problems));
  };
  UsefulOrder whole = order_without(fold_count);
  std::vector<UsefulOrder> folds;
  folds.reserve(fold_count);
  while (folds.size() < fold_count) folds.push_back(order_without(folds.size()));

  FewestKernels fewest;
  if (losses.size() < kFewestProblemsToTell) {
    fewest.kept = ListWinners(whole, most);
    for (const UsefulOrder& fold : folds) fewest.kept_without.push_back(ListWinners(fold, most));
    return fewest;
  }
  std::vector<double> held_out(losses.size(), HUGE_VAL);
  do {
    whole.ListNext();
    for (size_t fold = 0; fold < fold_count; ++fold) {
      const size_t kernel = folds[fold].ListNext();
      for (size_t i = fold; i < losses.size(); i += fold_count)
        held_out[i] = std::min(held_out[i], losses[i][kernel]);
    }
  } while (whole.listed().size() < most && !IsSurelySmall(held_out));
  fewest.kept = whole.listed();
  for (const UsefulOrder& fold : folds) fewest.kept_without.push_back(fold.listed());
  return fewest;
}

}  // namespace planreg::internal
