#include <fmt/core.h>

#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"

namespace planreg::internal {

Layout SizeFreeLayout(const Problem& problem, int slot) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const int user_slot = OperationOf(data).SwapSlot(slot);
  const Layout tag = LayoutOf(data.traits, user_slot);
  const Layout exact = data.canonical.traits.layouts[slot];
  UserTensor tensor = OperationOf(data).tensor(data, user_slot);
  if (tensor.rank == 0 || tag.is_any()) return exact;

  // An inner product may have no spatial axes, and `x` should still say where they would go.
  if (OperationOf(data).has_form && tensor.rank == 2 && ResolveLayout(tag, 5).ok()) {
    for (; tensor.rank < 5; ++tensor.rank) {
      tensor.natural[tensor.rank] = static_cast<int8_t>(tensor.natural[tensor.rank - 1] + 1);
    }
  }
  const Layout general = ToKernelAxes(*ResolveLayout(tag, tensor.rank), tensor.natural);
  return ServesAs(problem, static_cast<Slot>(slot), general) ? general : exact;
}

namespace {

std::string LayoutCondition(const Problem& problem, int slot, OpenLayouts open) {
  const std::string_view name = kSlotNames[slot];
  if (IsStrided(problem, static_cast<Slot>(slot))) return fmt::format("{}_strided", name);
  const Layout exact = KernelLayout(problem, static_cast<Slot>(slot));
  if (exact.is_any()) return fmt::format("{}_layout == 0", name);
  const std::string_view signature = OperationOf(problem).signature;
  const std::string tag = SizeFreeLayout(problem, slot).ToString();
  // A manifest's tag cannot block an axis that might be merged.
  if (!ParseKernelLayout(signature, static_cast<Slot>(slot), tag).ok()) {
    return fmt::format("{}_layout == {}", name, exact.code());
  }
  if (open == OpenLayouts::kMatchAll && !IsCustom(problem))
    return fmt::format("is_layout({}, '{}')", name, tag);
  return fmt::format("{0}_layout != 0 && is_layout({0}, '{1}')", name, tag);
}

}  // namespace

std::string TraitsExpression(const Problem& problem, OpenLayouts open) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const NormalTraits& normal = data.canonical.traits;
  const Operation& operation = OperationOf(data);
  std::string text = fmt::format("direction == '{}'", WordFor(kDirectionWords, normal.direction));
  const auto require = [&](std::string_view subject, std::string_view field,
                           std::string_view word) {
    text += fmt::format(" && {}{} == '{}'", subject, field, word);
  };

  if (operation.has_form) require("form", "", operation.name);
  for (int slot = 0; slot < kSlotCount; ++slot) {
    require(kSlotNames[slot], "_type", WordFor(kTypeWords, normal.types[slot]));
  }
  for (int slot = 0; slot < kSlotCount; ++slot)
    text += " && " + LayoutCondition(problem, slot, open);
  for (const std::string_view flag : SplitWords(operation.flag_names)) {
    const bool is_set = ReadVariable(problem, FindVariable(operation.signature, flag)->id) != 0;
    text += fmt::format(" && {}{}", is_set ? "" : "!", flag);
  }
  if (!operation.flag_names.empty()) return text;
  require("bias", "_type", WordFor(kTypeWords, normal.bias_type));
  if (OperationOf(data).has_rows && normal.bias_type != DataType::kNone) {
    require("bias", "_granularity", WordFor(kGranularityWords, normal.bias_granularity));
  }
  require("math_mode", "", WordFor(kMathModeWords, normal.math_mode));
  for (int i = 0; i < kSlotCount; ++i) {
    require(kSlotNames[i], "_scale_granularity", WordFor(kGranularityWords, normal.scales[i]));
  }
  require("src", "_zero_point_granularity", WordFor(kGranularityWords, normal.zero_points[0]));
  require("dst", "_zero_point_granularity", WordFor(kGranularityWords, normal.zero_points[1]));
  text += fmt::format(" && post_ops == {}", normal.post_op_count);
  for (int i = 0; i < normal.post_op_count; ++i) {
    const PostOp& op = data.traits.post_ops[i];
    const std::string name = fmt::format("post{}", i);
    require(name, "_kind", WordFor(kPostOpWords, op.kind));
    if (!HasOperand(op.kind)) continue;
    require(name, "_type", WordFor(kTypeWords, op.operand_type));
    require(name, "_granularity", WordFor(kGranularityWords, op.granularity));
  }
  return text;
}

}  // namespace planreg::internal
