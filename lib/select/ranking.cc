#include "lib/select/ranking.h"

#include <algorithm>
#include <cstring>

#include "lib/select/assessor.h"

namespace planreg::internal {
namespace {

// Fills the caller's list in order of priority: forced, pinned, measured, modelled. No stage looks
// at the list's length except to stop, which makes a short list a prefix of a long one.
class Ranking {
 public:
  Ranking(const DeviceIndex& index, const BucketIndex& bucket, const Problem& problem,
          const Query& query, std::span<Candidate> candidates)
      : bucket_(bucket),
        problem_(problem),
        query_(query),
        candidates_(candidates),
        assessor_(index, bucket, problem, query) {
    std::memset(listed_, 0, bucket.lanes.size() / 8 + 1);
  }

  Selection Run() {
    if (!query_.parameters.empty()) {
      scope_ = assessor_.SettleParameters(keys_);
      selection_.ignored.parameters = assessor_.dropped_parameters();
    }
    if (!query_.kernel.empty()) {
      selection_.ignored.kernel = !AddOverride(bucket_.FindLane(query_.kernel));
    }
    if (!query_.model_only) {
      AddPins();
      AddMeasured();
    }
    if (!IsFull()) AddModelled(scope_);
    // Pruning must not cost an answer, whatever the query rules out.
    if (selection_.count == 0 && scope_ == Scope::kActive) AddModelled(Scope::kTimed);
    if (selection_.count == 0) {
      selection_.code = StatusCode::kNothingFits;
      selection_.reason =
          assessor_.query_ruled_out()
              ? "the query's limits rule out every kernel that fits"
              : "no kernel takes this problem's sizes, types, layouts and attributes";
    }
    return selection_;
  }

  void RequireSteps() { assessor_.RequireSteps(); }

 private:
  bool IsFull() const { return selection_.count == candidates_.size(); }
  bool IsListed(uint32_t lane) const { return listed_[lane / 8] >> lane % 8 & 1; }

  void Add(const Assessment& result, double time_ns, Source source) {
    if (IsFull() || IsListed(result.lane)) return;
    listed_[result.lane / 8] |= 1 << result.lane % 8;
    candidates_[selection_.count++] = {
        bucket_.lanes[result.lane].name, static_cast<float>(time_ns), result.workspace_bytes,
        source, result.lane | (query_.constant_weights ? kConstantWeightsFlag : 0)};
  }

  // A measurement includes the reorder of the weights, which constant weights save.
  static double MeasuredTime(const schema::Measured& entry, const Assessment& result) {
    const double saved_ns = result.reorders.hoisted_ns;
    return saved_ns < entry.time_ns() ? entry.time_ns() - saved_ns : entry.time_ns();
  }

  double BestKnownTime(const Assessment& result) const {
    if (query_.model_only) return result.time_ns();
    for (const Layer& layer : bucket_.layers) {
      for (const schema::Measured& entry : layer.FindMeasured(problem_)) {
        if (layer.lanes[entry.group()][entry.descriptor()] == result.lane) {
          return MeasuredTime(entry, result);
        }
      }
    }
    return result.time_ns();
  }

  bool AddOverride(uint32_t lane) {
    if (lane == kNoLane) return false;
    Assessment result;
    assessor_.Assess({&lane, 1}, &result);
    if (result.obstacle != Obstacle::kNone) return false;
    Add(result, BestKnownTime(result), Source::kPinned);
    return true;
  }

  // The first pin that matches and can apply ends the search.
  void AddPins() {
    for (const Layer& layer : bucket_.layers) {
      if (const IndexedPin* pin = layer.FindExactPin(problem_)) {
        if (AddOverride(pin->lane)) return;
        selection_.ignored.pin = true;
      }
      for (const IndexedPin& pin : layer.range_pins) {
        if (!assessor_.PinApplies(pin)) continue;
        if (AddOverride(pin.lane)) return;
        selection_.ignored.pin = true;
      }
    }
  }

  // Adds those of a block that fit, cheapest first, and in their order among equals.
  void AddBlock(std::span<const Assessment> results, const double* times_ns, bool is_measured) {
    // Costs are not negative, so their bits order them, and the lowest three can hold the position.
    constexpr uint64_t kNotOffered = UINT64_MAX;
    uint64_t order[kBlockLanes];
    for (size_t i = 0; i < results.size(); ++i) {
      const double cost = std::abs(assessor_.Cost(times_ns[i], results[i].launches));
      order[i] = results[i].obstacle == Obstacle::kNone
                     ? (std::bit_cast<uint64_t>(cost) & ~(kBlockLanes - 1)) | i
                     : kNotOffered;
    }
    while (!IsFull()) {
      uint64_t lowest = kNotOffered;
      for (size_t i = 0; i < results.size(); ++i) lowest = std::min(lowest, order[i]);
      if (lowest == kNotOffered) return;
      const size_t best = lowest % kBlockLanes;
      order[best] = kNotOffered;
      Add(results[best], times_ns[best],
          is_measured                                    ? Source::kMeasured
          : assessor_.IsExtrapolated(results[best].lane) ? Source::kExtrapolated
                                                         : Source::kModelled);
    }
  }

  void AddMeasured() {
    for (const Layer& layer : bucket_.layers) {
      const std::span<const schema::Measured> measured = layer.FindMeasured(problem_);
      for (size_t next = 0; next < measured.size() && !IsFull();) {
        uint32_t lanes[kBlockLanes];
        const schema::Measured* entries[kBlockLanes];
        size_t count = 0;
        for (; next < measured.size() && count < kBlockLanes; ++next) {
          entries[count] = &measured[next];
          lanes[count] = layer.lanes[measured[next].group()][measured[next].descriptor()];
          count += lanes[count] != kNoLane ? 1 : 0;
        }
        Assessment results[kBlockLanes];
        assessor_.Assess({lanes, count}, results);
        double times_ns[kBlockLanes];
        for (size_t i = 0; i < count; ++i) times_ns[i] = MeasuredTime(*entries[i], results[i]);
        AddBlock({results, count}, times_ns, true);
      }
    }
  }

  // Takes lanes a block at a time in the linear model's order, and lets the residual reorder each
  // block. A later block's times are raised to those before it, so that the list reads as sorted.
  void AddModelled(Scope scope) {
    const size_t key_count = assessor_.Survey(scope, keys_);
    double floor_ns = 0;
    for (RankKey floor = 0; !IsFull();) {
      RankKey lowest[kBlockLanes];
      const size_t count = FindLowest(keys_, key_count, floor, lowest);
      if (count == 0) return;
      floor = lowest[count - 1] + 1;
      uint32_t lanes[kBlockLanes];
      for (size_t i = 0; i < count; ++i) lanes[i] = assessor_.LaneOf(lowest[i]);
      for (size_t i = 0; i < count; ++i) assessor_.Prefetch(lanes[i]);
      Assessment results[kBlockLanes];
      assessor_.Assess({lanes, count}, results);
      double times_ns[kBlockLanes];
      for (size_t i = 0; i < count; ++i) times_ns[i] = results[i].time_ns();
      const size_t first = selection_.count;
      AddBlock({results, count}, times_ns, false);
      for (size_t i = first; i < selection_.count; ++i) {
        candidates_[i].time_ns = std::max(candidates_[i].time_ns, floor_ns);
      }
      if (selection_.count > first) floor_ns = candidates_[selection_.count - 1].time_ns;
    }
  }

  const BucketIndex& bucket_;
  const Problem& problem_;
  const Query& query_;
  std::span<Candidate> candidates_;
  Scope scope_ = std::min(query_.scope, Scope::kEnumerated);
  Selection selection_;
  Assessor assessor_;
  uint8_t listed_[kMaxDescriptorsInBucket / 8 + 1];
  RankKey keys_[kMaxDescriptorsInBucket + kBlockLanes];
};

}  // namespace

bool IsUnusableBan(const DeviceIndex& index, const BucketIndex* bucket, const Problem& problem,
                   const Ban& ban) {
  if (bucket && bucket->HasKernelOrFamily(ban.kernel)) return !IsInRanges(problem, ban.where);
  return std::none_of(index.buckets.begin(), index.buckets.end(), [&](const BucketIndex& other) {
    return other.HasKernelOrFamily(ban.kernel);
  });
}

Selection Rank(const DeviceIndex& index, const BucketIndex* bucket, const Problem& problem,
               const Query& query, std::span<Candidate> candidates) {
  Selection selection =
      bucket ? Ranking(index, *bucket, problem, query, candidates).Run()
             : Selection{.code = StatusCode::kNothingFits,
                         .ignored = {!query.kernel.empty(), !query.parameters.empty()},
                         .reason = index.WhyNoBucket(problem)};
  for (const Ban& ban : query.bans)
    selection.ignored.ban |= IsUnusableBan(index, bucket, problem, ban);
  return selection;
}

std::optional<Candidate> RankReorder(const DeviceIndex& index, const Problem& reorder) {
  const BucketIndex* bucket = index.FindBucket(reorder);
  if (!bucket) return std::nullopt;
  const Query query{.max_workspace_bytes = 0, .deterministic = true};
  Candidate best;
  Ranking ranking(index, *bucket, reorder, query, {&best, 1});
  ranking.RequireSteps();
  return ranking.Run().ok() ? std::optional(best) : std::nullopt;
}

}  // namespace planreg::internal
