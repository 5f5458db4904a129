#include "lib/select/ranking.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "lib/select/assessor.h"

namespace planreg::internal {
namespace {

constexpr double kNoCeiling = std::numeric_limits<double>::infinity();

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
        floor_ns_(static_cast<float>(index.LeastTimeNs(problem))),  // As the cache rounds times.
        assessor_(index, bucket, problem, query) {
    std::memset(listed_, 0, bucket.lanes.size() / 8 + 1);
  }

  Selection Run() {
    if (CountForced(query_) > 0) {
      scope_ = assessor_.SettleParameters(keys_);
      selection_.ignored.parameters = assessor_.dropped_parameters();
    }
    if (!query_.kernel.empty()) {
      selection_.ignored.kernel = !AddOverride(bucket_.FindLane(query_.kernel));
    }
    if (!query_.model_only) {
      AddPins();
      if (bucket_.few_timings > 0) AddFarFaster();
      AddMeasured();
    }
    if (!IsFull()) AddModelled(scope_);
    // Pruning must not cost an answer, whatever the query rules out.
    if (selection_.count == 0 && scope_ == Scope::kActive) AddModelled(Scope::kTimed);
    if (selection_.count == 0) {
      selection_.code = StatusCode::kNothingFits;
      selection_.reason =
          has_refused_ ? "the query refuses extrapolated picks, and there is no other"
          : assessor_.query_ruled_out()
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
    const double modelled_ns = std::max(result.time_ns(), floor_ns_);
    if (query_.model_only) return modelled_ns;
    for (const Layer& layer : bucket_.layers) {
      for (const schema::Measured& entry : layer.FindMeasured(problem_)) {
        if (layer.lanes[entry.group()][entry.descriptor()] == result.lane) {
          return MeasuredTime(entry, result);
        }
      }
    }
    return modelled_ns;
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

  // Where each kernel costs a compilation, one that was pruned is not worth it for one problem.
  uint32_t LaneOf(const Layer& layer, const schema::Measured& entry) const {
    const uint32_t lane = layer.lanes[entry.group()][entry.descriptor()];
    const bool is_set_aside = lane != kNoLane && scope_ == Scope::kActive &&
                              layer.bucket->record->keeps_fewest() &&
                              bucket_.lanes[lane].descriptor->state() == schema::State::Inactive;
    return is_set_aside ? kNoLane : lane;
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
          lanes[count] = LaneOf(layer, measured[next]);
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

  // A problem that has only a timing or two may never have met its best kernel. So a kernel goes
  // before them if it is modelled as far faster than both their timings and their models.
  void AddFarFaster() {
    constexpr double kFarFaster = 2;
    uint32_t lanes[kBlockLanes];
    double measured_ns[kBlockLanes];
    size_t count = 0;
    for (const Layer& layer : bucket_.layers) {
      for (const schema::Measured& entry : layer.FindMeasured(problem_)) {
        const uint32_t lane = LaneOf(layer, entry);
        if (lane == kNoLane) continue;
        if (count == bucket_.few_timings) return;
        lanes[count] = lane;
        measured_ns[count++] = entry.time_ns();
      }
    }
    if (count == 0 || IsFull()) return;
    Assessment results[kBlockLanes];
    assessor_.Assess({lanes, count}, results);
    double best_ns = kNoCeiling;
    for (size_t i = 0; i < count; ++i) {
      if (results[i].obstacle == Obstacle::kNone)
        best_ns = std::min({best_ns, measured_ns[i], results[i].time_ns()});
    }
    if (best_ns < kNoCeiling)
      AddSurveyed(assessor_.Survey(scope_, keys_), false, best_ns / kFarFaster);
  }

  // Kernels that were never timed on such problems, while their rivals were, come last.
  void AddModelled(Scope scope) {
    if (WantsAll() && bucket_.groups.size() > 1) {
      // One block is nearly always enough, and needs only part of the survey.
      RankKey floor = 0;
      AddNextBlock(assessor_.Survey(scope, keys_, true), false, kNoCeiling, &floor);
      if (IsFull()) return;
    }
    const size_t key_count = assessor_.Survey(scope, keys_);
    AddSurveyed(key_count, false, kNoCeiling);
    if (has_postponed_) AddSurveyed(key_count, true, kNoCeiling);
  }

  bool WantsAll() const { return bucket_.regions.size() == 1 && !query_.refuse_extrapolated; }

  bool IsWanted(uint32_t lane_index, bool takes_untried) {
    const Lane& lane = bucket_.lanes[lane_index];
    if (lane.regions != 0 && bucket_.FindRegion(lane, problem_, true)) return false;
    if (query_.refuse_extrapolated && assessor_.IsExtrapolated(lane_index)) {
      has_refused_ = true;
      return false;
    }
    const bool is_untried = lane.regions != 0 && bucket_.FindRegion(lane, problem_, false);
    has_postponed_ |= is_untried;
    return is_untried == takes_untried;
  }

  // Finds up to a block of the next wanted lanes from `floor` on, and moves `floor` past them.
  size_t NextBlock(size_t key_count, bool takes_untried, RankKey* floor, uint32_t* lanes) {
    const bool wants_all = WantsAll();
    size_t count = 0;
    for (size_t found = kBlockLanes; found == kBlockLanes && count < kBlockLanes;) {
      RankKey lowest[kBlockLanes];
      found = FindLowest(keys_, key_count, *floor, lowest);
      for (size_t i = 0; i < found && count < kBlockLanes; ++i) {
        *floor = lowest[i] + 1;
        lanes[count] = assessor_.LaneOf(lowest[i]);
        count += wants_all || IsWanted(lanes[count], takes_untried) ? 1 : 0;
      }
    }
    return count;
  }

  // Takes lanes a block at a time in the linear model's order, and lets the residual reorder each
  // block. A later block's times are raised to those before it, so that the list reads as sorted.
  void AddSurveyed(size_t key_count, bool takes_untried, double ceiling_ns) {
    RankKey floor = 0;
    while (!IsFull() && AddNextBlock(key_count, takes_untried, ceiling_ns, &floor)) {
    }
  }

  // Returns whether to go on: there was a block, and it had no time above the ceiling.
  bool AddNextBlock(size_t key_count, bool takes_untried, double ceiling_ns, RankKey* floor) {
    uint32_t lanes[kBlockLanes];
    const size_t count = NextBlock(key_count, takes_untried, floor, lanes);
    for (size_t i = 0; i < count; ++i) assessor_.Prefetch(lanes[i]);
    Assessment results[kBlockLanes];
    assessor_.Assess({lanes, count}, results);
    bool goes_on = count > 0;
    double times_ns[kBlockLanes];
    for (size_t i = 0; i < count; ++i) {
      times_ns[i] = results[i].time_ns();
      if (times_ns[i] > ceiling_ns) {
        results[i].obstacle = Obstacle::kReqs;
        goes_on = false;
      }
    }
    const size_t first = selection_.count;
    AddBlock({results, count}, times_ns, false);
    for (size_t i = first; i < selection_.count; ++i) {
      candidates_[i].time_ns = std::max(candidates_[i].time_ns, floor_ns_);
    }
    if (selection_.count > first) floor_ns_ = candidates_[selection_.count - 1].time_ns;
    return goes_on;
  }

  const BucketIndex& bucket_;
  const Problem& problem_;
  const Query& query_;
  std::span<Candidate> candidates_;
  Scope scope_ = std::min(query_.scope, Scope::kEnumerated);
  Selection selection_;
  bool has_refused_ = false;    // An extrapolated lane.
  bool has_postponed_ = false;  // A lane that was never timed on such problems.
  double floor_ns_;  // The last modelled time that was listed, or else the least possible.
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
  Selection selection = bucket
                            ? Ranking(index, *bucket, problem, query, candidates).Run()
                            : Selection{.code = StatusCode::kNothingFits,
                                        .ignored = {!query.kernel.empty(), CountForced(query) > 0},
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
