#include "tools/report/overview.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "importer/inspect/fallback_cause.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

bool IsUsableTime(double time_ns) { return time_ns > 0 && std::isfinite(time_ns); }

bool CanLaunch(Api api, const BucketView& stored, std::string_view kernel) {
  const auto found = stored.kernels.find(kernel);
  return api == Api::kCuda || found == stored.kernels.end() || !found->second.needs_cuda();
}

BucketOverview ReadSamplesOf(const BucketView& stored, Api api) {
  BucketOverview bucket{&stored};
  for (const auto& [key, sampled] : stored.problems) {
    std::vector<KernelTime> times;
    for (const KernelTime& time : sampled.ranking()) {
      if (CanLaunch(api, stored, time.kernel)) times.push_back(time);
    }
    if (times.empty()) continue;
    bucket.fastest.push_back({&sampled.problem, std::string(times[0].kernel), times[0].time_ns,
                              Source::kMeasured, times.size() > 1 ? times[1].time_ns : 0});
    TrueTimes& truth = bucket.samples.emplace_back(TrueTimes{sampled.problem});
    for (const KernelTime& time : times) truth.times_ns.emplace(time.kernel, time.time_ns);
  }
  return bucket;
}

class OverviewMaker {
 public:
  OverviewMaker(const OverviewInputs& inputs, const DeviceInfo& device) : inputs_(inputs) {
    overview_.device = &device;
    for (const BucketView& stored : inputs.view.buckets) {
      if (stored.device == device.name)
        overview_.buckets.push_back(ReadSamplesOf(stored, inputs.api));
    }
    std::stable_sort(
        overview_.buckets.begin(), overview_.buckets.end(),
        [](const auto& a, const auto& b) { return a.samples.size() > b.samples.size(); });
  }

  Result<Overview> Make() && {
    PLANREG_TRY(AnswerWorkload());
    SetAsideUnused();
    PLANREG_TRY(JudgeModels());
    return std::move(overview_);
  }

 private:
  BucketOverview* FindBucket(const Problem& problem) {
    for (BucketOverview& bucket : overview_.buckets) {
      if (bucket.stored->requirements == internal::RequirementsOf(problem)) return &bucket;
    }
    return nullptr;
  }

  void SetAsideUnused() {
    if (inputs_.workload.empty()) return;
    std::set<const BucketOverview*> used;
    for (const WorkloadEntry& entry : inputs_.workload) used.insert(FindBucket(entry.problem));
    for (const TrueTimes& truth : inputs_.truths) used.insert(FindBucket(truth.problem));
    std::vector<BucketOverview> kept;
    for (BucketOverview& bucket : overview_.buckets)
      (used.contains(&bucket) ? kept : overview_.unused).push_back(std::move(bucket));
    overview_.buckets = std::move(kept);
  }

  Status JudgeModels() {
    // The true times are device times, so the host's share of a launch must not sway the picks.
    PLANREG_ASSIGN(const Selector selector,
                   Selector::Create(inputs_.view.registry, {.device = *overview_.device,
                                                            .price_launches = false,
                                                            .cache_bytes = 0,
                                                            .api = inputs_.api}));
    std::vector<TrueTimes> contests;
    const auto judge = [&](std::span<const TrueTimes> truths) {
      for (const TrueTimes& truth : truths) {
        Predict(selector, truth);
        TrueTimes contest = truth;
        if (const BucketOverview* bucket = FindBucket(truth.problem)) {
          std::erase_if(contest.times_ns, [&](const auto& time) {
            return !CanLaunch(inputs_.api, *bucket->stored, time.first);
          });
        }
        if (contest.times_ns.size() > 1) contests.push_back(std::move(contest));
      }
    };
    judge(inputs_.truths);
    for (const BucketOverview& bucket : overview_.buckets) {
      if (inputs_.truths.empty()) judge(bucket.samples);
    }
    if (contests.empty()) return {};
    PLANREG_ASSIGN(overview_.scorecard,
                   ScorePicks({&inputs_.view, 1}, selector, {.model_only = true}, contests));
    return {};
  }

  void Predict(const Selector& selector, const TrueTimes& truth) {
    BucketOverview* bucket = FindBucket(truth.problem);
    if (!bucket) return;
    const size_t before = bucket->predictions.size();
    for (const auto& [kernel, time_ns] : truth.times_ns) {
      // Far down a ranking, times are raised to keep its order. A forced kernel has its own.
      Candidate forced;
      const Selection selection =
          selector.Select(truth.problem, {&forced, 1}, {.model_only = true, .kernel = kernel});
      if (selection.ok() && !selection.ignored.kernel && IsUsableTime(forced.time_ns))
        bucket->predictions.push_back({&truth.problem, kernel, time_ns, forced.time_ns});
    }
    if (bucket->predictions.size() == before) return;
    ++overview_.judged_problems;
    const auto sampled = bucket->stored->problems.find(internal::KeyOf(truth.problem));
    overview_.seen_problems +=
        sampled != bucket->stored->problems.end() && !sampled->second.times.empty();
  }

  // As `regtool query` answers it.
  Status AnswerWorkload() {
    PLANREG_ASSIGN(
        const Selector selector,
        Selector::Create(inputs_.view.registry, {.device = *overview_.device, .api = inputs_.api}));
    const FallbackCauses fallback_causes({&inputs_.view.registry, 1}, selector);
    std::map<internal::Hash128, int64_t> counts;
    for (const WorkloadEntry& entry : inputs_.workload)
      counts[internal::KeyOf(entry.problem)] += entry.count;
    for (const WorkloadEntry& entry : inputs_.workload) {
      const auto count = counts.extract(internal::KeyOf(entry.problem));
      if (!count) continue;
      Candidate best[2];
      const Selection selection = selector.Select(entry.problem, best, inputs_.limits);
      if (selection.ok() && IsUsableTime(best[0].time_ns)) {
        const bool has_rival = selection.count > 1 && IsUsableTime(best[1].time_ns);
        BucketOverview& bucket = *FindBucket(entry.problem);
        bucket.layers.push_back({&entry.problem, std::string(best[0].kernel), best[0].time_ns,
                                 best[0].source, has_rival ? best[1].time_ns : 0, entry.name,
                                 count.mapped(),
                                 fallback_causes.Find(entry.problem, best[0], inputs_.limits)});
        continue;
      }
      UnansweredLayer& layer =
          overview_.unanswered.emplace_back(UnansweredLayer{&entry, count.mapped()});
      if (overview_.unanswered.size() > kExplainedLayers) continue;
      layer.reason = selection.ok() ? fmt::format("{} fits, but has no timings", best[0].kernel)
                                    : selector.Explain(entry.problem, inputs_.limits).reason;
    }
    return {};
  }

  const OverviewInputs& inputs_;
  Overview overview_;
};

}  // namespace

Result<Overview> MakeOverview(const OverviewInputs& inputs, const DeviceInfo& device) {
  return OverviewMaker(inputs, device).Make();
}

std::optional<ErrorSummary> SummariseErrors(std::span<const JudgedPrediction> predictions) {
  if (predictions.empty()) return std::nullopt;
  std::vector<double> errors;
  for (const JudgedPrediction& prediction : predictions)
    errors.push_back(std::abs(prediction.error()));
  std::sort(errors.begin(), errors.end());
  const size_t size = errors.size();
  return ErrorSummary{
      .mean = std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(size),
      .median = std::midpoint(errors[(size - 1) / 2], errors[size / 2]),
      .ninetieth_percentile = errors[size - 1 - (size - 1) / 10]};
}

}  // namespace planreg::importer
