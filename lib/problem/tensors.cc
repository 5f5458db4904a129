#include "lib/problem/tensors.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/problem/operations/custom.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

constexpr std::array<std::string_view, kSlotCount> kGradientNames = {"diff_src", "diff_wei",
                                                                     "diff_dst"};

TensorInfo MainTensor(const ProblemData& data, int user_slot) {
  const Traits& traits = data.traits;
  const UserTensor tensor = OperationOf(data).tensor(data, user_slot);
  const int slot = OperationOf(data).SwapSlot(user_slot);
  const bool is_output = user_slot == ProductSlots(traits.direction)[2];
  const bool is_gradient =
      traits.direction > Direction::kForwardTraining && (is_output || user_slot == kDstSlot);
  const bool has_sum = std::any_of(traits.post_ops.begin(), traits.post_ops.end(),
                                   [](const PostOp& op) { return op.kind == PostOpKind::kSum; });
  TensorInfo info = {.name = is_gradient ? kGradientNames[user_slot] : kSlotNames[user_slot],
                     .kernel_name = kSlotNames[slot],
                     .type = data.canonical.traits.types[slot],
                     .is_read = !is_output || has_sum,
                     .is_written = is_output,
                     .slot = static_cast<Slot>(slot),
                     .rank = tensor.rank};
  std::copy_n(tensor.dims.begin(), tensor.rank, info.dims.begin());
  if (tensor.strides != nullptr) info.strides = *tensor.strides;
  return info;
}

// An input with the output's rank, and a size of 1 wherever it broadcasts.
TensorInfo BroadcastTensor(const ProblemData& data, const TensorInfo& dst, std::string_view name,
                           DataType type, Granularity granularity) {
  TensorInfo tensor = {name, name, type, true, false, dst.slot, dst.rank, dst.dims, dst.strides};
  if (granularity == Granularity::kPerTensor) return tensor;
  tensor.slot = Slot::kNone;
  tensor.strides = {};
  std::fill_n(tensor.dims.begin(), tensor.rank, 1);
  if (granularity == Granularity::kPerMatrix) {
    std::copy_n(dst.dims.begin() + dst.rank - 2, 2, tensor.dims.begin() + dst.rank - 2);
  } else if (granularity != Granularity::kCommon) {
    const int channel = OperationOf(data).has_rows ? dst.rank - 1 : 1;
    const int axis = granularity == Granularity::kPerRow ? channel - 1 : channel;
    tensor.dims[axis] = dst.dims[axis];
  }
  return tensor;
}

TensorInfo ChannelVector(const ProblemData& data, std::string_view name, DataType type) {
  return {name, name, type, true, false, Slot::kNone, 1, {static_cast<int64_t>(data.channels)}};
}

TensorInfo BiasTensor(const ProblemData& data, const TensorInfo& dst) {
  const Traits& traits = data.traits;
  if (OperationOf(data).has_rows) {
    return BroadcastTensor(data, dst, "bia", traits.bias_type, traits.bias_granularity);
  }
  TensorInfo bias = ChannelVector(data, "bia", traits.bias_type);
  if (traits.direction == Direction::kBackwardWeights) {
    bias.name = "diff_bia";
    bias.is_read = false;
    bias.is_written = true;
  }
  return bias;
}

Layout FamiliarTag(Layout resolved, int rank) {
  for (const Layout familiar : {Layout::Plain(), Layout::ChannelsLast()}) {
    if (resolved == *ResolveLayout(familiar, rank)) return familiar;
  }
  return resolved;
}

}  // namespace

TensorList TensorsOf(const Problem& problem) {
  return OperationOf(problem).tensors(ProblemAccess::Data(problem));
}

TensorList StandardTensors(const ProblemData& data) {
  const Traits& traits = data.traits;
  TensorList list;
  const auto add = [&](const TensorInfo& tensor) {
    if (tensor.rank > 0) list.items[list.size++] = tensor;
  };
  const TensorInfo dst = MainTensor(data, kDstSlot);
  add(MainTensor(data, kSrcSlot));
  add(MainTensor(data, kWeiSlot));
  if (traits.bias_type != DataType::kNone) add(BiasTensor(data, dst));
  add(dst);
  if (traits.wei_scale.granularity == Granularity::kPerChannel) {
    add(ChannelVector(data, "wei_scale", DataType::kF32));
  }
  if (traits.dst_scale.granularity == Granularity::kPerChannel) {
    add(ChannelVector(data, "dst_scale", DataType::kF32));
  }
  if (traits.dst_zero_point.granularity == Granularity::kPerChannel) {
    add(ChannelVector(data, "dst_zero_point", DataType::kS32));
  }
  for (int i = 0; i < kMaxPostOps; ++i) {
    const PostOp& op = traits.post_ops[i];
    if (!HasOperand(op.kind)) continue;
    add(BroadcastTensor(data, dst, kOperandNames[i], op.operand_type, op.granularity));
  }
  return list;
}

Result<Layout> ParseKernelLayout(std::string_view signature, Slot slot, std::string_view tag) {
  PLANREG_ASSIGN(Layout layout, Layout::Parse(tag));
  const Operation& operation = OperationNamed(signature);
  if (layout.is_any()) return layout;
  if (operation.is_custom()) return CustomKernelLayout(layout);
  if (operation.has_images && slot != Slot::kWei) {
    const Result<Layout> five = ResolveLayout(layout, 5);
    if (five.ok()) layout = ToKernelAxes(*five, {0, 1, 2, 3, 4});
  }
  PLANREG_ASSIGN(layout, ResolveLayout(layout, kMaxRank));
  if ((BlockedAxes(layout) & operation.merged_axes[static_cast<int>(slot)]) != 0) {
    return Error(StatusCode::kUnsupported, "the tag {} blocks an axis that may be merged",
                 Quoted(tag));
  }
  return layout;
}

Extents KernelExtents(const Problem& problem, Slot slot) {
  if (OperationOf(problem).is_custom()) return {1, 1, 1, 1, 1, 1};
  return ProblemAccess::Data(problem).extents[static_cast<int>(slot)];
}

Layout KernelLayout(const Problem& problem, Slot slot) {
  return ProblemAccess::Data(problem).canonical.traits.layouts[static_cast<int>(slot)];
}

bool IsStrided(const Problem& problem, Slot slot) {
  const NormalTraits& normal = ProblemAccess::Data(problem).canonical.traits;
  return (normal.strided_slots >> static_cast<int>(slot) & 1) != 0;
}

bool ServesAs(const Problem& problem, Slot slot, Layout layout) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const Layout user = KernelLayout(problem, slot);
  if (user.is_any() || layout.is_any()) return true;
  if (IsStrided(problem, slot)) return false;
  if (user == layout) return true;
  return !OperationOf(data).is_custom() && IsKernelLayout(layout) &&
         SameOffsets(user, layout, data.extents[static_cast<int>(slot)]);
}

Layout UserLayout(const Problem& problem, Slot slot, Layout layout) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const int user_slot = OperationOf(data).SwapSlot(static_cast<int>(slot));
  if (const Layout tag = LayoutOf(data.traits, user_slot); !tag.is_any()) return tag;
  const UserTensor tensor = OperationOf(data).tensor(data, user_slot);
  if (tensor.strides != nullptr) return OrderOfStrides(*tensor.strides, tensor.rank);
  if (layout.is_any()) return Layout::Plain();
  if (tensor.rank == 0) return FamiliarTag(layout, kMaxRank);

  // Where it makes no difference, give the tag that a problem without unit axes would get.
  const Layout exact = ToUserAxes(layout, tensor.actual, tensor.rank);
  const Layout natural = ToUserAxes(layout, tensor.natural, tensor.rank);
  return FamiliarTag(SameOffsets(exact, natural, tensor.dims) ? natural : exact, tensor.rank);
}

uint64_t TensorBytes(const Problem& problem, const TensorInfo& tensor, Layout layout) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const int slot = static_cast<int>(tensor.slot);
  uint64_t elements = 1;
  if (tensor.slot == Slot::kNone) {
    for (int axis = 0; axis < tensor.rank; ++axis) elements *= tensor.dims[axis];
  } else if (KernelLayout(problem, tensor.slot).is_any() && IsBlocked(layout)) {
    elements = PaddedElements(layout, data.extents[slot]);
  } else {
    elements = static_cast<uint64_t>(data.spans[slot]);
  }
  return (elements * ElementBits(tensor.type) + 7) / 8;
}

}  // namespace planreg::internal
