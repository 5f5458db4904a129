#include "lib/select/assessor.h"

#include <bit>
#include <limits>

#include "lib/model/residual.h"
#include "lib/problem/variables.h"
#include "lib/store/parameters.h"

namespace planreg::internal {
namespace {

// Above every prediction, so that a kernel with no model ranks last.
constexpr float kUnknownCost = std::numeric_limits<float>::infinity();

// A ban whose ranges cannot be read still bans: the caller may be avoiding a crash.
bool IsBanned(const Family& family, const Lane& lane, const Problem& problem,
              std::span<const Ban> bans) {
  return std::any_of(bans.begin(), bans.end(), [&](const Ban& ban) {
    return (ban.kernel == lane.name || ban.kernel == family.record.name) &&
           IsInRanges(problem, ban.where).value_or(true);
  });
}

bool GivesLayouts(const Problem& problem) {
  return !KernelLayout(problem, Slot::kSrc).is_any() ||
         !KernelLayout(problem, Slot::kWei).is_any() || !KernelLayout(problem, Slot::kDst).is_any();
}

// Whether a whole block of earlier keys lies below all the new ones. Judging only raises a key.
bool AreOutranked(std::span<const RankKey> fresh, std::span<const RankKey> earlier) {
  const RankKey lowest = *std::min_element(fresh.begin(), fresh.end());
  size_t below = 0;
  for (size_t i = 0; i < earlier.size() && below < kBlockLanes; ++i)
    below += earlier[i] < lowest ? 1 : 0;
  return below == kBlockLanes;
}

// If some key is so far below `time_ns` that no correction would close the gap, drops those above.
bool KeepOnlyFarFaster(std::span<RankKey> keys, float time_ns, uint32_t lane_mask) {
  constexpr float kFarFaster = 2;
  const RankKey far_below = MakeKey(time_ns / kFarFaster, 0, lane_mask);
  if (std::ranges::none_of(keys, [=](RankKey key) { return key < far_below; })) return false;
  const RankKey ceiling = MakeKey(time_ns, 0, lane_mask);
  for (RankKey& key : keys) key = key < ceiling ? key : kNoKey;
  return true;
}

}  // namespace

bool HasMatrixOperand(const Traits& traits) {
  for (const PostOp& op : traits.post_ops) {
    if (op.kind == PostOpKind::kNone) break;
    if (op.granularity == Granularity::kPerMatrix) return true;
  }
  return traits.bias_granularity == Granularity::kPerMatrix;
}

std::optional<bool> IsInRanges(const Problem& problem, std::span<const Range> ranges) {
  bool is_inside = true;
  for (const Range& range : ranges) {
    const auto variable = FindVariable(RequirementsOf(problem).signature, range.variable);
    if (!variable || variable->is_launch_constant) return std::nullopt;
    const double value = ReadVariable(problem, variable->id);
    is_inside &=
        value >= static_cast<double>(range.low) && value <= static_cast<double>(range.high);
  }
  return is_inside;
}

TypedParameter ForcedParameter(const Query& query, size_t index) {
  if (index >= query.parameters.size())
    return query.typed_parameters[index - query.parameters.size()];
  return {query.parameters[index].name, ValueOfNumber(query.parameters[index].value)};
}

Assessor::Assessor(const DeviceIndex& index, const BucketIndex& bucket, const Problem& problem,
                   const Query& query)
    : index_(index),
      bucket_(bucket),
      problem_(problem),
      query_(query),
      has_matrix_operand_(HasMatrixOperand(problem.traits())),
      needs_determinism_(query.deterministic || problem.traits().deterministic),
      has_limits_(needs_determinism_ || !query.bans.empty() || CountForced(query) > 0 ||
                  query.max_workspace_bytes != Query().max_workspace_bytes),
      lane_mask_(std::bit_ceil(bucket.lanes.size() + kBlockLanes) - 1) {
  bucket.trait_memo->Initialize(bucket.scalars, problem, scalars_);
  bucket.scalars.Run(bucket.common_scalars, problem, scalars_);
}

bool Assessor::HasParameters(const Family& family, const Lane& lane) const {
  const Configuration configuration = ConfigurationOf(family, *lane.descriptor);
  for (size_t i = 0; i < CountForced(query_); ++i) {
    if (!KeepsParameter(i)) continue;
    const TypedParameter forced = ForcedParameter(query_, i);
    const std::optional<ParameterValue> value = configuration.Find(forced.name);
    if (!value || !ValuesMatch(*value, forced.value)) return false;
  }
  return true;
}

Scope Assessor::SettleParameters(RankKey* keys) {
  const Scope asked = std::min(query_.scope, Scope::kEnumerated);
  const Scope wider = std::max(asked, Scope::kTimed);
  const auto any_lane_has = [&](uint64_t wanted) {
    kept_parameters_ = wanted;
    return std::any_of(keys, keys + Survey(wider, keys), [](RankKey key) { return key != kNoKey; });
  };
  if (any_lane_has(UINT64_MAX)) return wider;
  uint64_t kept = 0;
  for (size_t i = 0; i < CountForced(query_) && CountForced(query_) > 1; ++i) {
    if (any_lane_has(kept | BitOf(i))) kept |= BitOf(i);
  }
  kept_parameters_ = kept;
  query_ruled_out_ = false;
  return kept == 0 ? asked : wider;
}

// Checks the group's gate, and computes its scalars the first time it is passed.
bool Assessor::Enter(size_t group_index) {
  if (entered_[group_index]) return true;
  const LaneGroup& group = bucket_.groups[group_index];
  if (needs_steps_ && group.family->record.is_external) return false;
  if (has_matrix_operand_ && !group.family->knows_matrix_operands) return false;
  for (const uint16_t slot : group.gate_slots) {
    if (!Holds(scalars_[slot])) return false;
  }
  bucket_.scalars.Run(group.scalars, problem_, scalars_);
  entered_[group_index] = true;
  return true;
}

bool Assessor::MayNeedReorders(const LaneGroup& group) {
  if (!group.has_layouts) return false;
  if (!has_given_layouts_) has_given_layouts_ = GivesLayouts(problem_);
  return *has_given_layouts_;
}

// Whether the family's own cost expression says all there is to say about each lane.
bool Assessor::IsStraightforward(const LaneGroup& group, Scope scope) {
  return scope == Scope::kActive && group.active_all_have_models && !has_limits_ &&
         !MayNeedReorders(group) &&
         std::all_of(group.lane_fits_slots.begin(), group.lane_fits_slots.end(),
                     [this](uint16_t slot) { return Holds(scalars_[slot]); });
}

const ReorderCost& Assessor::ReordersFor(int slot, double layout_code) {
  for (const KnownReorder& known : reorders_[slot]) {
    if (known.layout_code == layout_code) return known.cost;
  }
  KnownReorder& fresh = reorders_[slot][next_reorder_[slot]++ % kKnownReorders];
  fresh = {layout_code, PriceReorders(index_, problem_, static_cast<Slot>(slot), layout_code,
                                      query_.constant_weights)};
  return fresh.cost;
}

// Neighbouring lanes mostly want the same layouts.
inline const ReorderCost& Assessor::Reorders(const Details& details, size_t row) {
  const double codes[] = {details[kLayouts][row], details[kLayouts + 1][row],
                          details[kLayouts + 2][row]};
  if (!std::equal(codes, codes + kSlotCount, last_layout_codes_)) {
    std::copy_n(codes, kSlotCount, last_layout_codes_);
    last_reorders_ = {};
    for (int slot = 0; slot < kSlotCount; ++slot) last_reorders_ += ReordersFor(slot, codes[slot]);
  }
  return last_reorders_;
}

[[gnu::always_inline]] inline Obstacle Assessor::QueryObstacle(const LaneGroup& group,
                                                               const Assessment& result,
                                                               bool is_deterministic) const {
  const Lane& lane = bucket_.lanes[result.lane];
  if (!query_.bans.empty() && IsBanned(*group.family, lane, problem_, query_.bans)) {
    return Obstacle::kBanned;
  }
  if (needs_determinism_ && !(is_deterministic && lane.is_deterministic)) {
    return Obstacle::kNotDeterministic;
  }
  if (result.workspace_bytes > query_.max_workspace_bytes) return Obstacle::kWorkspace;
  return CountForced(query_) == 0 || HasParameters(*group.family, lane) ? Obstacle::kNone
                                                                        : Obstacle::kParameters;
}

inline Assessor::Details Assessor::DetailsOf(const ColumnProgram<double>& program,
                                             size_t block) const {
  Details details;
#pragma GCC unroll 8
  for (size_t i = 0; i < details.size(); ++i) details[i] = program.result(memory_, i).block(block);
  return details;
}

// Fills in all but the lane and its time.
[[gnu::always_inline]] inline void Assessor::Judge(const LaneGroup& group, const Details& details,
                                                   size_t row, Assessment* result) {
  const Lane& lane = bucket_.lanes[result->lane];
  const double workspace = details[kWorkspace][row] + scalars_[lane.workspace_slot];
  const double launches = details[kLaunches][row];
  result->obstacle = Obstacle::kReqs;
  if (!(Holds(details[kFits][row]) && Holds(scalars_[lane.fits_slot]) && workspace >= 0 &&
        workspace < kIntegerLimit && launches >= 0 && launches < kMaxNodes)) {
    return;
  }
  if (lane.regions != 0 && bucket_.FindRegion(lane, problem_, true)) {
    result->obstacle = Obstacle::kFailedThere;
    return;
  }
  result->launches = static_cast<int>(launches);
  result->workspace_bytes = static_cast<int64_t>(workspace);
  if (MayNeedReorders(group)) {
    result->reorders = Reorders(details, row);
    result->launches += result->reorders.launches;
    result->workspace_bytes += result->reorders.workspace_bytes;
  }
  if (!result->reorders.is_possible) {
    result->obstacle = Obstacle::kNoReorder;
  } else if (result->workspace_bytes > index_.max_buffer_bytes) {
    result->obstacle = Obstacle::kBufferLimit;
  } else if (!lane.is_checked && query_.scope != Scope::kEnumerated) {
    result->obstacle = Obstacle::kUnchecked;
  } else if (has_limits_) {
    result->obstacle = QueryObstacle(group, *result, Holds(details[kDeterministic][row]));
    query_ruled_out_ |= result->obstacle != Obstacle::kNone;
  } else {
    result->obstacle = Obstacle::kNone;
  }
}

void Assessor::DropMisfits(const LaneGroup& group, size_t first, size_t count, RankKey* keys) {
  group.fits->Run(scalars_, first, count, &memory_);
  detailed_group_ = nullptr;
  const double* fits = group.fits->result(memory_, kFits).values;
  for (size_t row = 0; row < count; ++row) keys[row] |= Holds(fits[row]) ? 0 : kNoKey;
}

// Drops the lanes that have an obstacle, and prices the others' reorders.
void Assessor::JudgeKeys(const LaneGroup& group, size_t first, size_t count, RankKey* keys) {
  group.details.Run(scalars_, first, count, &memory_);
  detailed_group_ = &group;
  detailed_count_ = first == 0 ? count : 0;
  for (size_t start = 0; start < count; start += kBlockLanes) {
    const Details details = DetailsOf(group.details, start / kBlockLanes);
    for (size_t row = start, end = std::min(count, start + kBlockLanes); row < end; ++row) {
      Assessment result;
      result.lane = group.first_lane + first + row;
      Judge(group, details, row - start, &result);
      if (result.obstacle != Obstacle::kNone) {
        keys[row] = kNoKey;
      } else if (!bucket_.lanes[result.lane].has_model) {
        keys[row] = MakeKey(kUnknownCost, result.lane, lane_mask_);
      } else if (result.reorders.launches > 0) {
        result.kernel_ns = group.estimates.result(estimate_memory_, kTime)[row];
        keys[row] = MakeKey(static_cast<float>(Cost(result.time_ns(), result.launches)),
                            result.lane, lane_mask_);
      }
    }
  }
}

size_t Assessor::Survey(Scope scope, RankKey* keys, bool first_block_only) {
  const auto operations = static_cast<float>(problem_.OperationCount());
  size_t key_count = 0;
  for (const uint16_t group_index : bucket_.groups_by_peak) {
    const LaneGroup& group = bucket_.groups[group_index];
    const float least_ns = operations * group.least_ns_per_operation;
    if (first_block_only && KeepOnlyFarFaster({keys, key_count}, least_ns, lane_mask_)) break;
    const size_t lane_count = group.lanes_in_scope[static_cast<int>(scope)];
    if (lane_count == 0 || !index_.HasApiFor(*group.family) || !Enter(group_index)) continue;
    const bool is_straightforward = IsStraightforward(group, scope);
    const size_t stride = std::min({group.estimates.max_lanes(), group.details.max_lanes(),
                                    group.fits ? group.fits->max_lanes() : SIZE_MAX});
    for (size_t first = 0; first < lane_count; first += stride) {
      const size_t count = std::min(stride, lane_count - first);
      RankKey* out = keys + key_count;
      key_count += count;
      if (first < group.estimated_lanes) {
        const size_t estimated = std::min(count, group.estimated_lanes - first);
        group.estimates.Run(scalars_, first, estimated, &estimate_memory_);
        estimated_group_ = &group;
        estimated_count_ = first == 0 ? estimated : 0;
        MakeKeys(group.estimates.result(estimate_memory_, kCost), group.first_lane + first,
                 estimated, lane_mask_, out);
      }
      if (first_block_only && scope == Scope::kActive && group.active_all_have_models &&
          (!is_straightforward || group.fits) && AreOutranked({out, count}, {keys, out})) {
        key_count -= count;
      } else if (!is_straightforward) {
        JudgeKeys(group, first, count, out);
      } else if (group.fits) {
        DropMisfits(group, first, count, out);
      }
    }
  }
  std::fill(keys + key_count, keys + RoundUpToBlock(key_count), kNoKey);
  return RoundUpToBlock(key_count);
}

// Gives NaN where the linear time is invalid. Each row must have an estimate.
void Assessor::Predict(const LaneGroup& group, const uint32_t rows[kBlockLanes],
                       float times_ns[kBlockLanes]) {
  static constexpr uint32_t kInOrder[kBlockLanes] = {0, 1, 2, 3, 4, 5, 6, 7};
  const uint32_t* places = rows;
  if (estimated_group_ != &group ||
      *std::max_element(rows, rows + kBlockLanes) >= estimated_count_) {
    group.estimates.RunGathered(scalars_, rows, &estimate_memory_);
    estimated_group_ = nullptr;
    places = kInOrder;
  }
  const Column<float> linear_ns = group.estimates.result(estimate_memory_, kTime);
  uint32_t correction_rows[kBlockLanes];
  bool are_valid = true;
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlockLanes; ++i) {
    times_ns[i] = linear_ns[places[i]];
    are_valid &= times_ns[i] >= 0;
    correction_rows[i] = bucket_.lanes[group.first_lane + rows[i]].correction_row;
  }
  if (group.correction) {
    const float* features[kMaxFeatures];
    for (size_t i = 0, count = group.family->record.features.size(); i < count; ++i) {
      features[i] = group.estimates.result(estimate_memory_, kFeatures + i).values;
    }
    group.correction->Apply(features, places, correction_rows, times_ns);
  }
  for (size_t i = 0; i < kBlockLanes && !are_valid; ++i) {
    if (!(linear_ns[places[i]] >= 0)) times_ns[i] = std::numeric_limits<float>::quiet_NaN();
  }
}

[[gnu::noinline]] bool Assessor::IsPacked(const LaneGroup& group, uint32_t lane) const {
  return index_.packed.Covers(*group.family,
                              InputsOf(*bucket_.lanes[lane].descriptor, group.facts, &problem_));
}

void Assessor::AssessInGroup(size_t group_index, std::span<Assessment* const> results) {
  if (!Enter(group_index)) return;
  const LaneGroup& group = bucket_.groups[group_index];
  uint32_t rows[kBlockLanes] = {};
  uint32_t estimated_rows[kBlockLanes] = {};
  for (size_t i = 0; i < results.size(); ++i) {
    rows[i] = results[i]->lane - group.first_lane;
    estimated_rows[i] = rows[i] < group.estimated_lanes ? rows[i] : 0;
  }
  float times_ns[kBlockLanes] = {};
  if (group.estimated_lanes > 0) Predict(group, estimated_rows, times_ns);
  if (detailed_group_ != &group || *std::max_element(rows, rows + kBlockLanes) >= detailed_count_) {
    group.details.RunGathered(scalars_, rows, &memory_);
    detailed_group_ = nullptr;
  }
  Details details = DetailsOf(group.details, 0);
  for (size_t i = 0; i < results.size(); ++i) {
    if (detailed_group_) details = DetailsOf(group.details, rows[i] / kBlockLanes);
    const size_t row = detailed_group_ ? rows[i] % kBlockLanes : i;
    results[i]->kernel_ns = bucket_.lanes[results[i]->lane].has_model ? times_ns[i] : kUnknownCost;
    if (!std::isnan(results[i]->kernel_ns)) Judge(group, details, row, results[i]);
  }
  const bool has_api = index_.HasApiFor(*group.family);
  if (has_api && !index_.NeedsPackedPrograms(*group.family)) return;
  for (Assessment* result : results) {
    if (result->obstacle != Obstacle::kNone || (has_api && IsPacked(group, result->lane))) continue;
    result->obstacle = has_api ? Obstacle::kNotPacked : Obstacle::kOtherApi;
  }
}

void Assessor::Assess(std::span<const uint32_t> lanes, Assessment* results) {
  for (uint32_t pending = (1u << lanes.size()) - 1; pending != 0;) {
    const size_t first = std::countr_zero(pending);
    const uint16_t group = bucket_.lanes[lanes[first]].group;
    Assessment* members[kBlockLanes];
    size_t count = 0;
    for (size_t i = first; i < lanes.size(); ++i) {
      if (bucket_.lanes[lanes[i]].group != group) continue;
      pending &= ~(1u << i);
      results[i].lane = lanes[i];
      members[count++] = &results[i];
    }
    AssessInGroup(group, {members, count});
  }
}

bool Assessor::IsExtrapolated(uint32_t lane_index) const {
  const Lane& lane = bucket_.lanes[lane_index];
  if (!lane.has_model || index_.is_nearest) return true;
  if (lane.regions != 0 && bucket_.FindRegion(lane, problem_, false)) return true;
  const std::vector<uint16_t>& slots = bucket_.groups[lane.group].range_slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    const auto size = static_cast<float>(scalars_[slots[i]]);
    if (size < lane.range_low[i] || size > lane.range_high[i]) return true;
  }
  return false;
}

}  // namespace planreg::internal
