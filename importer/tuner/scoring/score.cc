#include "importer/tuner/scoring/score.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "importer/tuner/scoring/score_baselines.h"
#include "lib/store/format.h"

namespace planreg::importer {
namespace {

class ShareTally {
 public:
  void Add(double time_ns, double best_ns, int64_t count) {
    shares_.push_back(best_ns / time_ns);
    total_ns_ += time_ns * static_cast<double>(count);
    best_total_ns_ += best_ns * static_cast<double>(count);
  }
  size_t size() const { return shares_.size(); }

  std::optional<Shares> Finish() {
    if (shares_.empty()) return std::nullopt;
    std::sort(shares_.begin(), shares_.end());
    double log_sum = 0;
    for (const double share : shares_) log_sum += std::log(share);
    return Shares{.geometric_mean = std::exp(log_sum / static_cast<double>(size())),
                  .tenth_percentile = shares_[(size() - 1) / 10],
                  .worst = shares_[0],
                  .time_weighted_loss = total_ns_ / best_total_ns_ - 1};
  }

 private:
  std::vector<double> shares_;
  double total_ns_ = 0;
  double best_total_ns_ = 0;
};

// What the registry and the baselines made of one problem.
struct ProblemVerdict {
  ScoredPick pick;
  bool is_seen = false;
  bool has_failed = false;
  double fixed_order_ns = 0;
  std::optional<double> nearest_ns;
  std::optional<double> onednn_ns;
};

class ScoreTally {
 public:
  void Add(const ProblemVerdict& verdict, int64_t count) {
    ++score_.problems;
    score_.seen += verdict.is_seen;
    score_.untimed_picks += !verdict.pick.untimed_kernel.empty();
    score_.failed_picks += verdict.has_failed;
    if (verdict.pick.kernel.empty()) {
      ++score_.unscored;
      return;
    }
    const double best_ns = verdict.pick.best_time_ns;
    picks_.Add(verdict.pick.time_ns, best_ns, count);
    fixed_order_.Add(verdict.fixed_order_ns, best_ns, count);
    if (verdict.nearest_ns) nearest_.Add(*verdict.nearest_ns, best_ns, count);
    if (verdict.onednn_ns) onednn_.Add(*verdict.onednn_ns, best_ns, count);
  }

  Score Finish(std::string name) {
    score_.name = std::move(name);
    score_.picks = picks_.Finish();
    score_.fixed_order = fixed_order_.Finish();
    if (nearest_.size() == picks_.size()) score_.nearest_shape = nearest_.Finish();
    if (onednn_.size() == picks_.size()) score_.onednn_formula = onednn_.Finish();
    return score_;
  }

 private:
  Score score_;
  ShareTally picks_, fixed_order_, nearest_, onednn_;
};

struct ScoredBucket {
  Baselines baselines;
  std::set<internal::Hash128> seen;
  ScoreTally tally;
};

ScoredBucket LearnBucket(Layers layers, const DeviceInfo& device,
                         const internal::Requirements& of) {
  ScoredBucket scored{Baselines(device)};
  for (const RegistryView& layer : layers) {
    const BucketView* bucket = layer.FindBucket(device.name, of);
    if (!bucket) continue;
    scored.baselines.Learn(*bucket);
    for (const auto& [key, problem] : bucket->problems) {
      if (!problem.times.empty()) scored.seen.insert(key);
    }
  }
  return scored;
}

// The true time of the candidate that `cost` puts first. Names break ties, so that the registry's
// own order cannot help.
template <typename Cost>
std::optional<double> TimeOfCheapest(const TrueTimes& truth, std::span<const Candidate> candidates,
                                     const Cost& cost) {
  std::optional<std::pair<double, std::string_view>> cheapest;
  for (const Candidate& candidate : candidates) {
    const std::optional<double> own = cost(candidate.kernel);
    if (!own || std::isnan(*own)) continue;
    const std::pair entry(*own, candidate.kernel);
    if (!cheapest || entry < *cheapest) cheapest = entry;
  }
  if (!cheapest) return std::nullopt;
  return truth.times_ns.find(cheapest->second)->second;
}

ProblemVerdict JudgeRanking(const TrueTimes& truth, std::span<const Candidate> ranking,
                            const ScoredBucket& bucket) {
  ProblemVerdict verdict{.pick = {.problem = truth.problem.ToString()},
                         .is_seen = bucket.seen.contains(internal::KeyOf(truth.problem))};
  for (const auto& [kernel, time_ns] : truth.times_ns) {
    if (!verdict.pick.best_kernel.empty() && time_ns >= verdict.pick.best_time_ns) continue;
    verdict.pick.best_kernel = kernel;
    verdict.pick.best_time_ns = time_ns;
  }
  std::vector<Candidate> timed;
  std::copy_if(
      ranking.begin(), ranking.end(), std::back_inserter(timed),
      [&](const Candidate& candidate) { return truth.times_ns.contains(candidate.kernel); });
  if (timed.empty()) return verdict;

  if (timed[0].kernel != ranking[0].kernel) {
    verdict.pick.untimed_kernel = ranking[0].kernel;
    verdict.has_failed = truth.failed.contains(ranking[0].kernel);
  }
  verdict.pick.kernel = timed[0].kernel;
  verdict.pick.time_ns = truth.times_ns.find(timed[0].kernel)->second;
  verdict.fixed_order_ns = *TimeOfCheapest(truth, timed, [&](std::string_view kernel) {
    return bucket.baselines.FixedOrderCost(kernel).value_or(std::numeric_limits<double>::max());
  });
  if (const auto nearest = bucket.baselines.WinnerOfNearest(truth.problem, timed)) {
    verdict.nearest_ns = truth.times_ns.find(*nearest)->second;
  }
  verdict.onednn_ns = TimeOfCheapest(truth, timed, [&](std::string_view kernel) {
    return bucket.baselines.OneDnnTimeNs(kernel, truth.problem);
  });
  return verdict;
}

}  // namespace

Result<Scorecard> ScorePicks(Layers layers, const Selector& selector, const Query& query,
                             std::span<const TrueTimes> truths) {
  Scorecard card;
  ScoreTally overall;
  std::map<std::string, ScoredBucket> buckets;
  std::vector<Candidate> ranking(internal::kMaxDescriptorsInBucket);
  for (const TrueTimes& truth : truths) {
    const internal::Requirements requirements = internal::RequirementsOf(truth.problem);
    const std::string name = internal::Describe(requirements);
    if (!buckets.contains(name)) {
      buckets.emplace(name, LearnBucket(layers, selector.device(), requirements));
    }
    ScoredBucket& bucket = buckets.at(name);
    const size_t count = selector.Select(truth.problem, ranking, query).count;
    ProblemVerdict verdict = JudgeRanking(truth, std::span(ranking).first(count), bucket);
    bucket.tally.Add(verdict, truth.count);
    overall.Add(verdict, truth.count);
    card.picks.push_back(std::move(verdict.pick));
  }
  card.overall = overall.Finish("all");
  for (auto& [name, bucket] : buckets) card.buckets.push_back(bucket.tally.Finish(name));
  return card;
}

}  // namespace planreg::importer
