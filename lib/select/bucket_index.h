// A bucket laid out for fast lookups on one device. Each kernel that may be offered is a lane.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lib/expr/columns.h"
#include "lib/select/correction.h"
#include "lib/select/shadowing.h"
#include "lib/select/trait_memo.h"
#include "lib/store/regions.h"
#include "lib/store/snapshot.h"
#include "planreg/query.h"

namespace planreg::internal {

inline constexpr uint32_t kNoLane = ~uint32_t{0};
// In Candidate::handle, above the lane.
inline constexpr uint32_t kConstantWeightsFlag = 1u << 24;

struct Lane {
  std::string_view name;
  const schema::Descriptor* descriptor = nullptr;
  const float* range_low = nullptr;  // Null, like the next, if it has no model.
  const float* range_high = nullptr;
  uint32_t correction_row = 0;
  uint16_t group = 0;
  uint16_t fits_slot = 0;  // The scalars of its own reqs and workspace.
  uint16_t workspace_slot = 0;
  uint16_t regions = 0;  // In BucketIndex::regions.
  bool has_model = false;
  bool is_deterministic = true;
  bool is_checked = false;
};

// The roots of LaneGroup::details and LaneGroup::estimates.
enum Detail { kFits, kLaunches, kWorkspace, kDeterministic, kLayouts, kDetailCount = 7 };
enum Estimate { kCost, kTime, kFeatures };

// The lanes of one family from one registry: active, then inactive, then untimed, then exact-only.
struct LaneGroup {
  size_t layer = 0;
  DeviceFacts facts = {};
  const Family* family = nullptr;
  std::optional<Correction> correction;
  float ranking_error = -1;          // Negative if unknown.
  float least_ns_per_operation = 0;  // 0 if unknown.
  uint32_t first_lane = 0;
  uint32_t lanes_in_scope[3] = {};  // By Scope.
  uint32_t estimated_lanes = 0;     // No later lane has a model.
  bool has_layouts = false;
  bool active_all_have_models = true;

  std::vector<uint16_t> gate_slots;       // The reqs that all its lanes share.
  std::vector<uint16_t> lane_fits_slots;  // The distinct fits_slot of its lanes.
  std::vector<uint16_t> range_slots;
  ScalarProgram::Section scalars;  // Runs only once the gate has been passed.

  std::unique_ptr<LaneTable<float>> estimate_table;
  std::unique_ptr<LaneTable<double>> table;
  ColumnProgram<float> estimates;
  std::optional<ColumnProgram<double>> fits;  // Only if it differs between lanes.
  ColumnProgram<double> details;
};

struct IndexedPin {
  const schema::Pin* record = nullptr;
  uint32_t lane = kNoLane;
  Hash128 key;                  // Of an exact pin.
  uint16_t condition_slot = 0;  // Of a pin over ranges.
};

// What one registry says about particular problems.
struct Layer {
  const StoredBucket* bucket = nullptr;
  const schema::ExactResults* exact = nullptr;  // Null if they are passed over.
  std::vector<IndexedPin> exact_pins;           // Sorted by key.
  std::vector<IndexedPin> range_pins;
  std::vector<std::vector<uint32_t>> lanes;  // By stored group and descriptor.
  DeviceFacts facts = {};

  std::span<const schema::Measured> FindMeasured(const Problem& problem) const;
  const IndexedPin* FindExactPin(const Problem& problem) const;
};

struct BucketIndex {
  Requirements requirements;
  std::vector<Lane> lanes;
  std::vector<uint32_t> lanes_by_name;
  std::vector<LaneGroup> groups;
  std::vector<uint16_t> groups_by_peak;  // Those that could be the fastest come first.
  std::vector<Layer> layers;
  ScalarProgram scalars;
  std::unique_ptr<TraitMemo> trait_memo;
  ScalarProgram::Section common_scalars;
  std::map<std::string_view, std::vector<KernelEntry>> twins;  // By kernel, as in Shadowing.
  std::vector<std::vector<Region>> regions = {{}};  // The first list, which is empty, is shared.
  // A problem with this many timings or fewer has far fewer than is usual here.
  size_t few_timings = 0;

  // `layers` are the same bucket in several registries, uppermost first.
  static Result<BucketIndex> Create(std::span<const BucketSource> layers);

  uint32_t FindLane(std::string_view name) const;
  // Null unless the candidate is one of this bucket's.
  const Lane* LaneOf(const Candidate& candidate) const;
  bool HasKernelOrFamily(std::string_view name) const;
  // Null if the problem lies in none of the lane's regions of that kind.
  const Region* FindRegion(const Lane& lane, const Problem& problem, bool has_failed) const;
  // The lane's descriptor or, of twins, the uppermost that fits the problem or failed on its like.
  // `values` gets those of that descriptor's bucket program.
  const schema::Descriptor& EvaluateOwnReqs(const Lane& lane, const Problem& problem,
                                            std::vector<double>* values,
                                            const Program** program = nullptr) const;
};

Inputs InputsOf(const schema::Descriptor& descriptor, const DeviceFacts& device,
                const Problem* problem = nullptr);

}  // namespace planreg::internal
