#include "lib/select/reorders.h"

#include <algorithm>

#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/select/ranking.h"

namespace planreg::internal {

void ReorderCost::operator+=(const ReorderCost& other) {
  is_possible &= other.is_possible;
  time_ns += other.time_ns;
  hoisted_ns += other.hoisted_ns;
  workspace_bytes += other.workspace_bytes;
  launches += other.launches;
}

bool NeedsReorder(const Problem& problem, Slot slot, double layout_code) {
  if (layout_code == 0) return false;
  return !IsKernelLayoutCode(layout_code) ||
         !ServesAs(problem, slot, Layout::FromCode(static_cast<uint64_t>(layout_code)));
}

std::optional<Reorder> PickReorder(const DeviceIndex& index, const Problem& problem,
                                   const TensorInfo& tensor, Layout layout, bool inward) {
  // A reorder cannot have reorders of its own, and knows layouts but not strides.
  if (OperationOf(problem).is_reorder || IsStrided(problem, tensor.slot)) return std::nullopt;
  const Layout users = KernelLayout(problem, tensor.slot);
  const auto copy = ReorderProblem(KernelExtents(problem, tensor.slot), tensor.type,
                                   inward ? users : layout, inward ? layout : users);
  if (!copy.ok()) return std::nullopt;
  const std::optional<Candidate> best = RankReorder(index, *copy);
  if (!best) return std::nullopt;
  return Reorder{*copy, *best};
}

uint64_t ReorderedBytes(const Problem& problem, const TensorInfo& tensor, Layout layout) {
  const uint64_t elements = PaddedElements(layout, KernelExtents(problem, tensor.slot));
  return (std::min(elements, uint64_t{1} << 53) * ElementBits(tensor.type) + 7) / 8;
}

ReorderCost PriceReorders(const DeviceIndex& index, const Problem& problem, Slot slot,
                          double layout_code, bool constant_weights) {
  if (!NeedsReorder(problem, slot, layout_code)) return {};
  if (!IsKernelLayoutCode(layout_code) || IsCustom(problem)) return {.is_possible = false};
  const Layout layout = Layout::FromCode(static_cast<uint64_t>(layout_code));
  ReorderCost cost;
  for (const TensorInfo& tensor : TensorsOf(problem)) {
    if (tensor.slot != slot) continue;
    const bool is_hoisted = IsHoisted(tensor, constant_weights);
    for (const bool inward : {true, false}) {
      if (!(inward ? tensor.is_read : tensor.is_written)) continue;
      const std::optional<Reorder> reorder = PickReorder(index, problem, tensor, layout, inward);
      if (!reorder) return {.is_possible = false};
      (is_hoisted ? cost.hoisted_ns : cost.time_ns) += reorder->candidate.time_ns;
      cost.launches += is_hoisted ? 0 : 1;
    }
    if (!is_hoisted) cost.workspace_bytes += AlignScratch(ReorderedBytes(problem, tensor, layout));
  }
  return cost;
}

}  // namespace planreg::internal
