// Works in logarithms of times. Each untimed kernel is its modelled time plus an error whose tail
// falls off exponentially, at a scale that comes from the model's error on held-out problems.
#include "lib/select/advice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "lib/select/assessor.h"
#include "lib/select/ranking.h"

namespace planreg::internal {
namespace {

constexpr double kNegligibleLoss = 0.005;
// For a model with too few samples to know its error.
constexpr double kUnknownRankingError = 0.5;
// The scale of the tail, for each unit of mean error.
constexpr double kTailOfError = 0.55;
// A kernel with this many samples has twice the variance of one with many.
constexpr double kSamplesThatHalveVariance = 4;
constexpr double kTailWhenExtrapolated = 1.25;

struct Prospect {
  Candidate candidate;
  double modelled = 0;
  double tail = 0;
  double gain = 0;  // What timing it is expected to save, if no other were timed.
};

// By lane, from the uppermost layer that has one.
std::map<uint32_t, double> MeasuredTimes(const BucketIndex& bucket, const Problem& problem) {
  std::map<uint32_t, double> times_ns;
  for (const Layer& layer : bucket.layers) {
    for (const schema::Measured& entry : layer.FindMeasured(problem))
      times_ns.try_emplace(layer.lanes[entry.group()][entry.descriptor()], entry.time_ns());
  }
  return times_ns;
}

double TailOf(const BucketIndex& bucket, const Lane& lane, Source source) {
  const float error = bucket.groups[lane.group].ranking_error;
  const double samples = std::max<double>(lane.descriptor->model()->samples(), 1);
  return kTailOfError *
         (error < 0 ? kUnknownRankingError : std::max<double>(error, kNegligibleLoss / 4)) *
         std::sqrt(1 + kSamplesThatHalveVariance / samples) *
         (source == Source::kExtrapolated ? kTailWhenExtrapolated : 1);
}

// Gains do not add up, since only the best of the kernels counts. This is exact for equal tails of
// Gumbel's form.
double JointGain(std::span<const Prospect> prospects) {
  double total = 0, tail = 0;
  for (const Prospect& prospect : prospects) {
    total += prospect.gain;
    tail += prospect.gain * prospect.tail;
  }
  return total > 0 ? tail / total * std::log1p(total * total / tail) : 0;
}

}  // namespace

Advice AdviseTimings(const DeviceIndex& index, const Problem& problem, const Query& query,
                     std::span<Candidate> worth_timing) {
  if (worth_timing.empty()) {
    return {{.code = StatusCode::kInvalidArgument, .reason = "there is no room for a candidate"}};
  }
  Query by_model = query;
  by_model.model_only = true;
  by_model.kernel = {};
  const BucketIndex* bucket = index.FindBucket(problem);
  std::vector<Candidate> ranked(bucket ? bucket->lanes.size() + 1 : 1);
  Advice advice{Rank(index, bucket, problem, by_model, ranked)};
  if (!advice.selection.ok()) return advice;
  ranked.resize(advice.selection.count);

  const std::map<uint32_t, double> measured_ns = MeasuredTimes(*bucket, problem);
  Assessor assessor(index, *bucket, problem, by_model);
  std::vector<Candidate> advised;  // Kernels with no model come first.
  std::vector<Prospect> prospects;
  std::vector<double> errors;
  double best = std::numeric_limits<double>::infinity();
  for (const Candidate& candidate : ranked) {
    // A ranking raises the times far down its list, so each is taken from the model again.
    const uint32_t lane = candidate.handle & ~kConstantWeightsFlag;
    Assessment assessment;
    assessor.Assess({&lane, 1}, &assessment);
    const double modelled = std::log(assessment.time_ns());
    const bool has_model = bucket->lanes[lane].has_model && std::isfinite(modelled);
    if (const auto timed = measured_ns.find(lane); timed != measured_ns.end()) {
      best = std::min(best, std::log(timed->second));
      if (has_model) errors.push_back(std::log(timed->second) - modelled);
    } else if (has_model) {
      prospects.push_back(
          {candidate, modelled, TailOf(*bucket, bucket->lanes[lane], candidate.source)});
      prospects.back().candidate.time_ns = assessment.time_ns();
    } else {
      advised.push_back(candidate);
    }
  }
  const bool has_unknowns = !advised.empty();

  // With nothing timed, the others are compared with the first pick, which must be timed beside
  // them.
  const bool has_timings = std::isfinite(best);
  std::optional<Candidate> first_pick;
  if (!has_timings && !prospects.empty()) {
    first_pick = prospects[0].candidate;
    best = prospects[0].modelled;
    prospects.erase(prospects.begin());
  }
  std::sort(errors.begin(), errors.end());
  const double shared_error = errors.empty() ? 0 : errors[errors.size() / 2];
  for (Prospect& prospect : prospects) {
    const double gap = (prospect.modelled + shared_error - best) / prospect.tail;
    constexpr double kWidestLead = -30;
    prospect.gain = prospect.tail * std::exp(-std::max(gap, kWidestLead));
  }
  std::stable_sort(prospects.begin(), prospects.end(),
                   [](const Prospect& a, const Prospect& b) { return a.gain > b.gain; });

  const double loss = JointGain(prospects);
  advice.expected_loss = has_unknowns ? 1 : static_cast<float>(-std::expm1(-loss));
  advice.is_sure = !has_unknowns && loss < kNegligibleLoss;
  if (first_pick && !advice.is_sure) advised.push_back(*first_pick);
  for (std::span<const Prospect> rest = prospects;
       advised.size() < worth_timing.size() && JointGain(rest) >= kNegligibleLoss;
       rest = rest.subspan(1)) {
    advised.push_back(rest[0].candidate);
  }
  advice.selection.count = std::min(advised.size(), worth_timing.size());
  std::copy_n(advised.begin(), advice.selection.count, worth_timing.begin());
  return advice;
}

}  // namespace planreg::internal
