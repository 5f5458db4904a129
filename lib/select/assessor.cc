#include "lib/select/assessor.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "lib/base/cpu.h"
#include "lib/problem/variables.h"
#include "lib/select/residual.h"

namespace planreg::internal {
namespace {

static_assert(kShortlist == kBlockLanes);

// Above every prediction, so that a kernel with no model ranks last.
constexpr float kUnknownCost = std::numeric_limits<float>::infinity();

[[gnu::always_inline]] inline RankKey MakeKey(float cost, uint32_t lane, uint32_t lane_mask) {
  const RankKey key = (std::bit_cast<uint32_t>(cost) << 1 & ~lane_mask) | lane;
  return cost >= 0 ? key : kNoKey;
}

[[gnu::always_inline]] inline void MakeKeys(Column costs, uint32_t first_lane, size_t count,
                                            uint32_t lane_mask, RankKey* __restrict keys) {
  for (size_t block = 0; block * kBlockLanes < count; ++block) {
    const double* values = costs.block(block);
    const uint32_t start = block * kBlockLanes;
#pragma omp simd
    for (uint32_t i = 0; i < kBlockLanes; ++i) {
      keys[size_t{start} + i] =
          MakeKey(static_cast<float>(values[i]), first_lane + start + i, lane_mask);
    }
  }
}

PLANREG_AVX2 void MakeKeysWithAvx2(Column costs, uint32_t first_lane, size_t count,
                                   uint32_t lane_mask, RankKey* keys) {
  MakeKeys(costs, first_lane, count, lane_mask, keys);
}

bool HasParameters(const Family& family, const Lane& lane, std::span<const Parameter> wanted) {
  const std::vector<std::string>& names = family.record.parameters;
  return std::all_of(wanted.begin(), wanted.end(), [&](const Parameter& parameter) {
    const size_t index = std::find(names.begin(), names.end(), parameter.name) - names.begin();
    return index < names.size() && Span(lane.descriptor->parameters())[index] == parameter.value;
  });
}

bool GivesLayouts(const Problem& problem) {
  return !KernelLayout(problem, Slot::kSrc).is_any() ||
         !KernelLayout(problem, Slot::kWei).is_any() || !KernelLayout(problem, Slot::kDst).is_any();
}

}  // namespace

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

Assessor::Assessor(const DeviceIndex& index, const BucketIndex& bucket, const Problem& problem,
                   const Query& query)
    : index_(index),
      bucket_(bucket),
      problem_(problem),
      query_(query),
      parameters_(query.parameters),
      needs_determinism_(query.deterministic || problem.traits().deterministic),
      has_given_layouts_(GivesLayouts(problem)),
      lane_mask_(std::bit_ceil(bucket.lanes.size() + kBlockLanes) - 1) {
  bucket.scalars.Initialize(scalars_);
  bucket.scalars.Run(bucket.common_scalars, problem, scalars_);
}

double Assessor::Cost(double time_ns, int launches) const {
  const double host_ns = launches * index_.launch_ns;
  return std::max(time_ns, host_ns + kDeviceShareWhenHostBound * time_ns);
}

// Checks the group's gate, and computes its scalars the first time it is passed.
bool Assessor::Enter(size_t group_index) {
  if (entered_[group_index]) return true;
  const LaneGroup& group = bucket_.groups[group_index];
  if (needs_steps_ && group.family->record.is_external) return false;
  for (const uint16_t slot : group.gate_slots) {
    if (!Holds(scalars_[slot])) return false;
  }
  bucket_.scalars.Run(group.scalars, problem_, scalars_);
  entered_[group_index] = true;
  return true;
}

// Whether the family's own cost expression says all there is to say about each lane.
bool Assessor::IsStraightforward(const LaneGroup& group, Scope scope) const {
  return scope == Scope::kActive && group.active_all_have_models && !needs_determinism_ &&
         query_.bans.empty() && parameters_.empty() &&
         query_.max_workspace_bytes == Query().max_workspace_bytes &&
         !(group.has_layouts && has_given_layouts_) &&
         std::all_of(group.lane_fits_slots.begin(), group.lane_fits_slots.end(),
                     [this](uint16_t slot) { return Holds(scalars_[slot]); });
}

const BridgeCost& Assessor::Bridge(int slot, double layout_code) {
  for (const KnownBridge& known : bridges_[slot]) {
    if (known.layout_code == layout_code) return known.cost;
  }
  KnownBridge& fresh = bridges_[slot][next_bridge_[slot]++ % kKnownBridges];
  fresh = {layout_code, PriceBridge(index_, problem_, static_cast<Slot>(slot), layout_code,
                                    query_.constant_weights)};
  return fresh.cost;
}

Obstacle Assessor::QueryObstacle(const LaneGroup& group, const Assessment& result,
                                 bool is_deterministic) const {
  const Lane& lane = bucket_.lanes[result.lane];
  if (!lane.is_checked && query_.scope != Scope::kEnumerated) return Obstacle::kUnchecked;
  for (const Ban& ban : query_.bans) {
    // A ban whose ranges cannot be read still bans: the caller may be avoiding a crash.
    if ((ban.kernel == lane.name || ban.kernel == group.family->record.name) &&
        IsInRanges(problem_, ban.where).value_or(true)) {
      return Obstacle::kBanned;
    }
  }
  if (needs_determinism_ && !(is_deterministic && lane.is_deterministic)) {
    return Obstacle::kNotDeterministic;
  }
  if (result.workspace_bytes > query_.max_workspace_bytes) return Obstacle::kWorkspace;
  return HasParameters(*group.family, lane, parameters_) ? Obstacle::kNone : Obstacle::kParameters;
}

// Reads one row of the last run of `program`, which computes the details.
void Assessor::Judge(const LaneGroup& group, const ColumnProgram& program, size_t row,
                     Assessment* result) {
  const auto read = [&](int detail) { return program.result(memory_, detail)[row]; };
  const Lane& lane = bucket_.lanes[result->lane];
  result->obstacle = Obstacle::kReqs;
  if (!Holds(read(kFits)) || !Holds(scalars_[lane.fits_slot])) return;
  const double workspace = read(kWorkspace) + scalars_[lane.workspace_slot];
  const double launches = read(kLaunches);
  if (!(read(kTime) >= 0 && workspace >= 0 && workspace < kIntegerLimit && launches >= 0 &&
        launches < kMaxNodes)) {
    return;
  }
  result->bridges = {};
  if (group.has_layouts && has_given_layouts_) {
    for (int slot = 0; slot < kSlotCount; ++slot) {
      result->bridges += Bridge(slot, read(kLayouts + slot));
    }
  }
  result->kernel_ns = lane.has_model ? static_cast<float>(read(kTime)) : kUnknownCost;
  result->launches = static_cast<int>(launches) + result->bridges.launches;
  result->workspace_bytes = static_cast<uint64_t>(workspace) + result->bridges.workspace_bytes;
  if (!result->bridges.is_possible || result->workspace_bytes > index_.max_buffer_bytes) {
    result->obstacle = result->bridges.is_possible ? Obstacle::kBufferLimit : Obstacle::kNoReorder;
    return;
  }
  result->obstacle = QueryObstacle(group, *result, Holds(read(kDeterministic)));
  query_ruled_out_ |= result->obstacle > Obstacle::kUnchecked;
}

size_t Assessor::Survey(Scope scope, RankKey* keys) {
  size_t key_count = 0;
  for (size_t group_index = 0; group_index < bucket_.groups.size(); ++group_index) {
    const LaneGroup& group = bucket_.groups[group_index];
    const size_t lane_count = group.lanes_in_scope[static_cast<int>(scope)];
    if (lane_count == 0 || !Enter(group_index)) continue;
    const bool is_straightforward = IsStraightforward(group, scope);
    const ColumnProgram& program = is_straightforward ? group.costs : group.details;
    for (size_t first = 0; first < lane_count; first += program.max_lanes()) {
      const size_t count = std::min(program.max_lanes(), lane_count - first);
      const uint32_t first_lane = group.first_lane + first;
      program.Run(scalars_, first, count, &memory_);
      RankKey* out = keys + key_count;
      key_count += count;
      if (is_straightforward) {
        const Column costs = program.result(memory_, kCost);
        if (HasAvx2()) {
          MakeKeysWithAvx2(costs, first_lane, count, lane_mask_, out);
        } else {
          MakeKeys(costs, first_lane, count, lane_mask_, out);
        }
        continue;
      }
      Assessment result;
      for (size_t row = 0; row < count; ++row) {
        result.lane = first_lane + row;
        Judge(group, program, row, &result);
        out[row] = result.obstacle != Obstacle::kNone
                       ? kNoKey
                       : MakeKey(static_cast<float>(Cost(result.time_ns(), result.launches)),
                                 result.lane, lane_mask_);
      }
    }
  }
  std::fill(keys + key_count, keys + RoundUpToBlock(key_count), kNoKey);
  return RoundUpToBlock(key_count);
}

void Assessor::AssessInGroup(size_t group_index, std::span<Assessment* const> results) {
  if (!Enter(group_index)) return;
  const LaneGroup& group = bucket_.groups[group_index];
  uint32_t rows[kBlockLanes] = {};
  for (size_t i = 0; i < results.size(); ++i) rows[i] = results[i]->lane - group.first_lane;
  group.finalists.RunGathered(scalars_, rows, &memory_);

  uint32_t kernels[kShortlist] = {};
  float times_ns[kShortlist] = {};
  for (size_t i = 0; i < results.size(); ++i) {
    Judge(group, group.finalists, i, results[i]);
    const Lane& lane = bucket_.lanes[results[i]->lane];
    if (!lane.has_model) continue;
    kernels[i] = lane.residual_index;
    times_ns[i] = results[i]->kernel_ns;
  }
  if (!group.residual) return;
  float features[kMaxFeatures][kShortlist];
  for (size_t feature = 0; feature < group.family->record.features.size(); ++feature) {
    std::copy_n(group.finalists.result(memory_, kFeatures + feature).values, kShortlist,
                features[feature]);
  }
  ApplyResidual(*group.residual, features, kernels, static_cast<int>(results.size()), times_ns);
  for (size_t i = 0; i < results.size(); ++i) {
    if (bucket_.lanes[results[i]->lane].has_model) results[i]->kernel_ns = times_ns[i];
  }
}

void Assessor::Assess(std::span<const uint32_t> lanes, Assessment* results) {
  bool is_done[kBlockLanes] = {};
  for (size_t first = 0; first < lanes.size(); ++first) {
    if (is_done[first]) continue;
    const uint16_t group = bucket_.lanes[lanes[first]].group;
    Assessment* members[kBlockLanes];
    size_t count = 0;
    for (size_t i = first; i < lanes.size(); ++i) {
      if (bucket_.lanes[lanes[i]].group != group) continue;
      is_done[i] = true;
      results[i] = {.lane = lanes[i]};
      members[count++] = &results[i];
    }
    AssessInGroup(group, {members, count});
  }
}

bool Assessor::IsExtrapolated(uint32_t lane_index) const {
  const Lane& lane = bucket_.lanes[lane_index];
  if (!lane.has_model || index_.is_nearest) return true;
  const std::vector<uint16_t>& slots = bucket_.groups[lane.group].range_slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    const auto size = static_cast<float>(scalars_[slots[i]]);
    if (size < lane.range_low[i] || size > lane.range_high[i]) return true;
  }
  return false;
}

}  // namespace planreg::internal
