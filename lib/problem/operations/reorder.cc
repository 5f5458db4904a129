// The copy between two layouts that plans insert as a step.
#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"

namespace planreg::internal {
namespace {

constexpr std::array<std::string_view, kMaxRank> kReorderAxisNames = {"d0", "d1", "d2",
                                                                      "d3", "d4", "d5"};

using NormalReorder = std::array<int32_t, kMaxRank>;

Status FillReorder(ProblemData& data, const Extents& extents, const Traits& traits) {
  PLANREG_TRY(StartProblem(data, OperationKind::kReorder, traits));
  for (int axis = 0; axis < kMaxRank; ++axis) {
    const int64_t lowest = axis == 0 ? 0 : 1;
    if (!IsDimension(extents[axis], lowest)) {
      return BadDimension(kReorderAxisNames[axis], extents[axis], lowest);
    }
    data.Normal<NormalReorder>()[axis] = static_cast<int32_t>(extents[axis]);
  }
  data.extents = {extents, Extents{0, 1, 1, 1, 1, 1}, extents};
  PLANREG_TRY(CountElements(data));
  for (const int slot : {kSrcSlot, kDstSlot}) {
    PLANREG_ASSIGN(const Layout resolved,
                   At(kSlotNames[slot], ResolveLayout(LayoutOf(traits, slot), kMaxRank)));
    if (resolved.is_any()) return Invalid("a reorder needs a tag for {}", kSlotNames[slot]);
    const Layout layout = CanonicalLayout(resolved, extents, kRowMajorLayout);
    data.canonical.traits.layouts[slot] = layout;
    data.strides[slot] = DenseStrides(IsBlocked(layout) ? kRowMajorLayout : layout, extents);
  }
  data.operation_count = data.elements[kSrcSlot];
  data.product = {};
  data.channels = 0;
  return FinishProblem(data, sizeof(NormalReorder));
}

Result<Problem> CreateReorder(const Extents& extents, const Traits& traits) {
  if (traits.src_type != traits.dst_type || HasAttributes(traits)) {
    return Error(StatusCode::kUnsupported, "a reorder has one data type and no attributes");
  }
  return ReorderProblem(extents, traits.src_type, traits.src_layout, traits.dst_layout);
}

Result<Problem> ParseReorder(const ShapeText& text, const Traits& traits) {
  PLANREG_ASSIGN(const std::vector<int64_t> sizes, ParseSizes(text.descriptor));
  if (sizes.size() != kMaxRank) return Invalid("a reorder has exactly {} dimensions", kMaxRank);
  Extents extents;
  std::copy_n(sizes.begin(), kMaxRank, extents.begin());
  return CreateReorder(extents, traits);
}

UserTensor ReorderTensor(const ProblemData& data, int slot) {
  if (slot == kWeiSlot) return {};
  constexpr AxisMap kUnmoved = {0, 1, 2, 3, 4, 5};
  return {kMaxRank, data.extents[slot], nullptr, kUnmoved, kUnmoved};
}

// The variables come in pairs, src and then dst.
constexpr int ReorderSlot(int index) { return index == 0 ? kSrcSlot : kDstSlot; }

double ReadInnermostAxis(const ProblemData& data, int index) {
  const Extents& extents = data.extents[kSrcSlot];
  const LayoutParts parts = DecodeLayout(data.canonical.traits.layouts[ReorderSlot(index)]);
  for (int i = parts.block_count - 1; i >= 0; --i) {
    if (extents[parts.blocks[i].axis] > 1) return parts.blocks[i].axis;
  }
  for (int i = parts.rank - 1; i >= 0; --i) {
    if (extents[parts.order[i]] > 1) return parts.order[i];
  }
  return kMaxRank - 1;
}

constexpr VariableGroup kReorderVariables[] = {
    {"d0 d1 d2 d3 d4 d5",
     [](const ProblemData& data, int axis) -> double {
       return data.Normal<NormalReorder>()[axis];
     }},
    {"src_elements dst_elements",
     [](const ProblemData& data, int i) { return data.spans[ReorderSlot(i)]; }},
    {"max_elements", [](const ProblemData& data,
                        int) { return std::max(data.spans[kSrcSlot], data.spans[kDstSlot]); }},
    {"src_blocked dst_blocked",
     [](const ProblemData& data, int i) -> double {
       return IsBlocked(data.canonical.traits.layouts[ReorderSlot(i)]);
     }},
    {"src_stride_d0 src_stride_d1 src_stride_d2 src_stride_d3 src_stride_d4 src_stride_d5",
     ReadStride<kSrcSlot>},
    {"dst_stride_d0 dst_stride_d1 dst_stride_d2 dst_stride_d3 dst_stride_d4 dst_stride_d5",
     ReadStride<kDstSlot>},
    {"src_inner dst_inner", ReadInnermostAxis},
};

constexpr NamedFormula kReorderTerms[] = {
    {"elements", "dst_elements"},
    {"bytes", "bytes"},
    {"transposed_elements", "src_inner != dst_inner ? dst_elements : 0"},
    {"blocked_elements", "src_blocked || dst_blocked ? dst_elements : 0"}};
constexpr NamedFormula kReorderFeatures[] = {
    {"bytes"}, {"d0"},        {"d1"},        {"d2"},          {"d3"},         {"d4"},
    {"d5"},    {"src_inner"}, {"dst_inner"}, {"src_blocked"}, {"dst_blocked"}};
constexpr NamedFormula kReorderRange[] = {{"bytes"}};

}  // namespace

constinit const Operation kReorderOperation = {
    .name = "reorder",
    .signature = "reorder",
    .options = "stag dtag",
    .parse = ParseReorder,
    .print = [](const ProblemData& data) { return JoinSizes(data.extents[kSrcSlot]); },
    .with_traits =
        [](const ProblemData& data, const Traits& traits) {
          return CreateReorder(data.extents[kSrcSlot], traits);
        },
    .dimensions = NamedExtents<kReorderAxisNames>,
    .tensor = ReorderTensor,
    .variables = kReorderVariables,
    .cost_terms = kReorderTerms,
    .cost_features = kReorderFeatures,
    .cost_range = kReorderRange,
    .is_reorder = true};

Result<Problem> ReorderProblem(const Extents& extents, DataType type, Layout from, Layout to) {
  const Traits traits = {
      .src_type = type, .wei_type = type, .dst_type = type, .src_layout = from, .dst_layout = to};
  return ProblemAccess::Create(
      [&](ProblemData& data) { return FillReorder(data, extents, traits); });
}

}  // namespace planreg::internal
