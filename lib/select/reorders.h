// Reorders between the user's layouts and those that a kernel wants.
#pragma once

#include <cstdint>
#include <optional>

#include "lib/problem/tensors.h"
#include "planreg/query.h"

namespace planreg::internal {

struct DeviceIndex;

inline constexpr uint64_t kScratchAlignment = 1024;

constexpr uint64_t AlignScratch(uint64_t bytes) {
  return (bytes + kScratchAlignment - 1) / kScratchAlignment * kScratchAlignment;
}

// What the reorders for one slot add to a plan.
struct ReorderCost {
  bool is_possible = true;
  double time_ns = 0;
  double hoisted_ns = 0;  // For constant weights; not part of time_ns.
  uint64_t workspace_bytes = 0;
  int launches = 0;

  void operator+=(const ReorderCost& other);
};

// One copy of one tensor, with the kernel that the registry picks for it.
struct Reorder {
  Problem problem;
  Candidate candidate;
};

// Whether a layout expression's value asks for something other than the user's tensor as it lies.
bool NeedsReorder(const Problem& problem, Slot slot, double layout_code);

// Nothing if the registry has no kernel for it. `inward` is from the user's layout to `layout`.
std::optional<Reorder> PickReorder(const DeviceIndex& index, const Problem& problem,
                                   const TensorInfo& tensor, Layout layout, bool inward);

// The size of a tensor's copy in `layout`.
uint64_t ReorderedBytes(const Problem& problem, const TensorInfo& tensor, Layout layout);

inline bool IsHoisted(const TensorInfo& tensor, bool constant_weights) {
  return constant_weights && tensor.slot == Slot::kWei && !tensor.is_written;
}

ReorderCost PriceReorders(const DeviceIndex& index, const Problem& problem, Slot slot,
                          double layout_code, bool constant_weights);

}  // namespace planreg::internal
