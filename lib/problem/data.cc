#include "lib/problem/data.h"

#include <cmath>
#include <string>

#include "lib/base/error.h"
#include "lib/problem/layout.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"

namespace planreg::internal {
namespace {

constexpr bool IsRealType(DataType type) {
  return type != DataType::kNone && IsListed(kTypeWords, type);
}

[[gnu::cold]] Status UnsupportedGranularity(std::string_view what, Granularity granularity) {
  return Error(StatusCode::kUnsupported, "{} cannot be {}", what,
               WordFor(kGranularityWords, granularity));
}

template <typename T>
Status TidyQuantization(std::string_view what, Granularity finest, Quantization<T>& operand) {
  if (operand.granularity > finest) return UnsupportedGranularity(what, operand.granularity);
  if (operand.granularity != Granularity::kCommon) operand.value = 0;
  if (!std::isfinite(operand.value)) return Invalid("{} is not a finite number", what);
  return {};
}

Status TidyScalesAndZeroPoints(Traits& traits) {
  using enum Granularity;
  PLANREG_TRY(TidyQuantization("the src scale", kCommon, traits.src_scale));
  PLANREG_TRY(TidyQuantization("the wei scale", kPerChannel, traits.wei_scale));
  PLANREG_TRY(TidyQuantization("the dst scale", kPerChannel, traits.dst_scale));
  PLANREG_TRY(TidyQuantization("the src zero point", kCommon, traits.src_zero_point));
  PLANREG_TRY(TidyQuantization("the dst zero point", kPerChannel, traits.dst_zero_point));
  if (traits.dst_scale.granularity == kCommon && traits.dst_scale.value == 0) {
    return Invalid("the dst scale divides the result, so it cannot be 0");
  }
  return {};
}

Status TidyPostOp(const Operation& operation, PostOp& op) {
  if (!IsListed(kPostOpWords, op.kind)) {
    return Invalid("{} is not a kind of post-op", static_cast<int>(op.kind));
  }
  const std::string_view name = WordFor(kPostOpWords, op.kind);
  if (HasOperand(op.kind)) {
    if (!IsRealType(op.operand_type) || op.granularity == Granularity::kNone ||
        !IsListed(kGranularityWords, op.granularity)) {
      return Invalid("the post-op {} needs its operand's type and granularity", name);
    }
    if (VariesByRow(op.granularity) && !operation.has_rows) {
      return UnsupportedGranularity("outside matmul, a post-op's operand", op.granularity);
    }
    op = {op.kind, op.operand_type, op.granularity};
    return {};
  }
  using enum PostOpKind;
  const bool has_alpha = op.kind == kRelu || op.kind == kClip || op.kind == kSwish;
  const bool has_beta = op.kind == kSum || op.kind == kClip;
  op = {.kind = op.kind,
        .alpha = has_alpha ? op.alpha : 0,
        .beta = has_beta ? op.beta : 0,
        .scale = op.scale};
  if (std::isnan(op.alpha) || std::isnan(op.beta) || std::isnan(op.scale)) {
    return Invalid("a constant of the post-op {} is not a number", name);
  }
  return {};
}

// Checks the scales, zero points and post-ops, which most problems do not have.
[[gnu::noinline]] Status TidyAttributes(ProblemData& data, const Traits& traits) {
  NormalTraits& normal = data.canonical.traits;
  if (traits.direction > Direction::kForwardTraining) {
    const bool has_post_ops = traits.post_ops[0].kind != PostOpKind::kNone;
    return Error(StatusCode::kUnsupported, "a backward pass takes no {}",
                 has_post_ops ? "post-ops" : "scales or zero points");
  }
  if (IsQuantized(traits)) {
    PLANREG_TRY(TidyScalesAndZeroPoints(data.traits));
    normal.scales = {traits.src_scale.granularity, traits.wei_scale.granularity,
                     traits.dst_scale.granularity};
    normal.zero_points = {traits.src_zero_point.granularity, traits.dst_zero_point.granularity};
  }
  for (const PostOp& op : traits.post_ops) {
    if (op.kind == PostOpKind::kNone) break;
    PLANREG_TRY(TidyPostOp(OperationOf(data), data.traits.post_ops[normal.post_op_count++] = op));
  }
  return {};
}

// `cold` keeps the compiler from optimising the paths that succeed for size.
[[gnu::cold]] Status BadBasicTraits(const Traits& traits) {
  return Invalid(
      "the traits hold an unset or unknown value: direction {}, types {}:{}:{}, bias {}, "
      "math mode {}",
      ToString(traits.direction), ToString(traits.src_type), ToString(traits.wei_type),
      ToString(traits.dst_type), ToString(traits.bias_type), ToString(traits.math_mode));
}

[[gnu::cold]] Status TensorTooLarge(const ProblemData& data, int slot) {
  return Invalid("sizes overflow: {} spans {:.3g} elements, and must stay below 2^50",
                 kSlotNames[OperationOf(data).SwapSlot(slot)], data.spans[slot]);
}

}  // namespace

Status StartProblem(ProblemData& data, OperationKind kind, const Traits& traits) {
  if (!IsRealType(traits.src_type) || !IsRealType(traits.wei_type) ||
      !IsRealType(traits.dst_type) || !IsListed(kTypeWords, traits.bias_type) ||
      !IsListed(kDirectionWords, traits.direction) || !IsListed(kMathModeWords, traits.math_mode)) {
    return BadBasicTraits(traits);
  }
  NormalTraits& normal = data.canonical.traits;
  normal.operation = kind;
  data.is_wide = false;
  const Operation& operation = OperationOf(data);
  if (traits.direction == Direction::kBackward && operation.is_product) [[unlikely]] {
    return Error(StatusCode::kUnsupported, "BWD_DW is two problems here: use BWD_D and BWD_W");
  }

  const bool has_bias =
      traits.bias_type != DataType::kNone && traits.direction != Direction::kBackwardData;
  if (has_bias && traits.bias_granularity != Granularity::kPerChannel &&
      (!operation.has_rows || traits.bias_granularity == Granularity::kNone ||
       !IsListed(kGranularityWords, traits.bias_granularity))) {
    return UnsupportedGranularity("this operation's bias", traits.bias_granularity);
  }

  Traits& tidy = data.traits;
  tidy = traits;
  if (!has_bias) {
    tidy.bias_type = DataType::kNone;
    tidy.bias_granularity = Granularity::kPerChannel;
  }
  if (!IsQuantized(traits)) {
    tidy.src_scale.value = tidy.wei_scale.value = tidy.dst_scale.value = 0;
    tidy.src_zero_point.value = tidy.dst_zero_point.value = 0;
  }
  for (PostOp& op : tidy.post_ops) op = {};
  tidy.batch_norm = {};

  const bool swaps = operation.swaps_src_and_dst;
  normal.direction = operation.kernel_directions[static_cast<size_t>(traits.direction)];
  normal.types[kSrcSlot] = swaps ? traits.dst_type : traits.src_type;
  normal.types[kWeiSlot] = traits.wei_type;
  normal.types[kDstSlot] = swaps ? traits.src_type : traits.dst_type;
  normal.bias_type = tidy.bias_type;
  normal.bias_granularity = has_bias ? traits.bias_granularity : Granularity::kNone;
  normal.math_mode = traits.math_mode;
  normal.scales = {};
  normal.zero_points = {};
  normal.post_op_count = normal.strided_slots = normal.reserved = 0;
  normal.layouts = {};
  if (HasAttributes(traits)) return TidyAttributes(data, traits);
  return {};
}

Status CountElements(ProblemData& data) {
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const auto size = [&](int axis) { return static_cast<double>(data.extents[slot][axis]); };
    // Leaving out an empty batch keeps the strides of an empty tensor within the limit too.
    const double inner = size(1) * size(2) * (size(3) * size(4)) * size(5);
    data.spans[slot] = data.elements[slot] = size(0) * inner;
    if (data.spans[slot] >= kElementLimit || inner >= kElementLimit) [[unlikely]] {
      data.spans[slot] = std::fmax(data.spans[slot], inner);
      return TensorTooLarge(data, slot);
    }
  }
  return {};
}

Status FinishProblem(ProblemData& data, size_t shape_size) {
  const NormalTraits& normal = data.canonical.traits;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    if (IsBlocked(normal.layouts[slot])) {
      data.spans[slot] =
          static_cast<double>(PaddedElements(normal.layouts[slot], data.extents[slot]));
    }
    if (data.spans[slot] >= kElementLimit) return TensorTooLarge(data, slot);
  }
  if (data.operation_count >= 2 * kMultiplyAddLimit) [[unlikely]] {
    return Invalid("sizes overflow: the problem takes {:.3g} operations, and must stay below 2^54",
                   data.operation_count);
  }
  MakeKey(data, shape_size);
  return {};
}

void MakeKey(ProblemData& data, size_t shape_size) {
  char* end = data.canonical_bytes() + sizeof(NormalTraits) + shape_size;
  for (int i = 0; i < data.canonical.traits.post_op_count; ++i) {
    const PostOp& op = data.traits.post_ops[i];
    *end++ = static_cast<char>(op.kind);
    *end++ = static_cast<char>(op.operand_type);
    *end++ = static_cast<char>(op.granularity);
  }
  data.canonical_size = static_cast<uint32_t>(end - data.canonical_bytes());
  data.key = HashBytes({data.canonical_bytes(), data.canonical_size});
}

Status BadDimension(std::string_view name, int64_t size, int64_t lowest) {
  if (size < lowest) return Invalid("{} is {}, and must be at least {}", name, size, lowest);
  return Invalid("sizes overflow: {} is {}, and must stay below 2^31", name, size);
}

double StandardBytes(const ProblemData& data) {
  const NormalTraits& normal = data.canonical.traits;
  const auto operand_bits = [&](Granularity granularity, DataType type) {
    const std::array<double, kGranularityWords.size()> lengths = {
        0,
        1,
        data.channels,
        data.product[1],
        data.elements[OperationOf(data).SwapSlot(kDstSlot)],
        data.product[1] * data.channels};
    return lengths[static_cast<size_t>(granularity)] * ElementBits(type);
  };
  double bits = 0;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    bits += data.elements[slot] * ElementBits(normal.types[slot]);
  }
  if (normal.bias_type != DataType::kNone) {
    bits += operand_bits(normal.bias_granularity, normal.bias_type);
  }
  // A common scale or zero point is an argument, not a tensor.
  for (const Granularity granularity :
       {normal.scales[1], normal.scales[2], normal.zero_points[1]}) {
    if (granularity == Granularity::kPerChannel) bits += 32 * data.channels;
  }
  for (int i = 0; i < normal.post_op_count; ++i) {
    bits += operand_bits(data.traits.post_ops[i].granularity, data.traits.post_ops[i].operand_type);
  }
  return bits / 8;
}

}  // namespace planreg::internal
