#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <span>

#include "lib/select/device_index.h"
#include "lib/select/reorders.h"
#include "lib/select/shortlist.h"

namespace planreg::internal {

enum class Obstacle : uint8_t {
  kNone,
  kReqs,
  kFailedThere,
  kNoReorder,
  kBufferLimit,
  kUnchecked,
  kOtherApi,
  kNotPacked,
  kBanned,  // This and the rest come from the query.
  kNotDeterministic,
  kWorkspace,
  kParameters,
};

struct Assessment {
  uint32_t lane = 0;
  Obstacle obstacle = Obstacle::kReqs;
  int launches = 0;
  float kernel_ns = 0;  // The model's, without reorders.
  ReorderCost reorders;
  uint64_t workspace_bytes = 0;

  double time_ns() const { return kernel_ns + reorders.time_ns; }
};

// A query's two lists of forced parameters, as one.
inline size_t CountForced(const Query& query) {
  return query.parameters.size() + query.typed_parameters.size();
}
TypedParameter ForcedParameter(const Query& query, size_t index);

// Judges a bucket's lanes for one problem and query. It lives on the stack for one lookup.
class Assessor {
 public:
  Assessor(const DeviceIndex& index, const BucketIndex& bucket, const Problem& problem,
           const Query& query);

  // Writes a key for each lane in scope, by the linear model alone; kNoKey where there is an
  // obstacle. Returns how many it wrote, a whole number of blocks.
  // With `first_block_only`, only the lowest block of keys is sure to be right: a family whose
  // estimates all lie above those is left out, which saves working out its reqs. So is one that
  // would be far too slow even at its peak rate, and with it every key above that time.
  size_t Survey(Scope scope, RankKey* keys, bool first_block_only = false);
  uint32_t LaneOf(RankKey key) const { return key & lane_mask_; }

  // Starts loading what Assess and IsExtrapolated will read.
  void Prefetch(uint32_t lane_index) const {
    const Lane& lane = bucket_.lanes[lane_index];
    __builtin_prefetch(lane.range_low);
    const std::optional<Correction>& correction = bucket_.groups[lane.group].correction;
    if (correction) correction->Prefetch(lane.correction_row);
  }

  // Assesses up to a block of lanes in full, with the residual. `results` must be fresh.
  void Assess(std::span<const uint32_t> lanes, Assessment* results);

  // For a lane that was surveyed or assessed, and fits.
  bool IsExtrapolated(uint32_t lane) const;

  // A plan that launches faster than the host can enqueue it costs the host's time.
  double Cost(double time_ns, int launches) const {
    return std::max(time_ns, launches * index_.launch_ns + kDeviceShareWhenHostBound * time_ns);
  }

  bool PinApplies(const IndexedPin& pin) const { return Holds(scalars_[pin.condition_slot]); }
  // Keeps, in their order, the forced parameters that some lane which fits has together, and
  // returns the scope to rank in: it reaches pruned kernels if any was kept. `keys` is for Survey.
  Scope SettleParameters(RankKey* keys);
  bool KeepsParameter(size_t index) const { return (kept_parameters_ & BitOf(index)) != 0; }
  bool dropped_parameters() const { return kept_parameters_ != UINT64_MAX; }
  // Leaves out the kernels of other APIs, which have no steps.
  void RequireSteps() { needs_steps_ = true; }
  // Whether a lane that met its reqs was ruled out by the query.
  bool query_ruled_out() const { return query_ruled_out_; }

 private:
  // No kernel has more parameters than there are bits, so the rest may share the last.
  static uint64_t BitOf(size_t parameter) { return uint64_t{1} << std::min<size_t>(parameter, 63); }
  bool HasParameters(const Family& family, const Lane& lane) const;
  bool Enter(size_t group_index);
  bool IsPacked(const LaneGroup& group, uint32_t lane) const;
  bool MayNeedReorders(const LaneGroup& group);
  bool IsStraightforward(const LaneGroup& group, Scope scope);
  void DropMisfits(const LaneGroup& group, size_t first, size_t count, RankKey* keys);
  void JudgeKeys(const LaneGroup& group, size_t first, size_t count, RankKey* keys);
  void Predict(const LaneGroup& group, const uint32_t rows[kBlockLanes],
               float times_ns[kBlockLanes]);
  // One block of each detail.
  using Details = std::array<const double*, kDetailCount>;
  Details DetailsOf(const ColumnProgram<double>& program, size_t block) const;
  void Judge(const LaneGroup& group, const Details& details, size_t row, Assessment* result);
  Obstacle QueryObstacle(const LaneGroup& group, const Assessment& result,
                         bool is_deterministic) const;
  const ReorderCost& ReordersFor(int slot, double layout_code);
  const ReorderCost& Reorders(const Details& details, size_t row);
  void AssessInGroup(size_t group_index, std::span<Assessment* const> results);

  struct KnownReorder {
    double layout_code = 0;
    ReorderCost cost;
  };
  static constexpr int kKnownReorders = 3;

  const DeviceIndex& index_;
  const BucketIndex& bucket_;
  const Problem& problem_;
  const Query& query_;
  uint64_t kept_parameters_ = UINT64_MAX;
  bool has_matrix_operand_;
  bool needs_determinism_;
  bool has_limits_;  // Whether the query can rule out a kernel.
  std::optional<bool> has_given_layouts_;
  bool needs_steps_ = false;
  bool query_ruled_out_ = false;
  uint32_t lane_mask_;
  const LaneGroup* estimated_group_ = nullptr;  // Whose first lanes are in estimate_memory_.
  size_t estimated_count_ = 0;
  const LaneGroup* detailed_group_ = nullptr;  // Likewise, for details in memory_.
  size_t detailed_count_ = 0;
  std::bitset<kMaxGroupsInBucket> entered_;
  KnownReorder reorders_[kSlotCount][kKnownReorders];
  int next_reorder_[kSlotCount] = {};
  double last_layout_codes_[kSlotCount] = {};
  ReorderCost last_reorders_;
  double scalars_[ScalarProgram::kMaxSlots];
  ColumnProgram<double>::Memory memory_;
  ColumnProgram<float>::Memory estimate_memory_;
};

bool HasMatrixOperand(const Traits& traits);

// Nothing if a range names no variable of the problem's key.
std::optional<bool> IsInRanges(const Problem& problem, std::span<const Range> ranges);

}  // namespace planreg::internal
