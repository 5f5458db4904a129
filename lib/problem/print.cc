// A problem's canonical text: benchdnn's syntax, without the options that have their defaults.
#include <fmt/core.h>

#include <algorithm>

#include "lib/problem/attributes.h"
#include "lib/problem/operations/batch_norm.h"
#include "lib/problem/text.h"
#include "lib/problem/words.h"

namespace planreg {
namespace internal {
namespace {

std::string PrintTypes(const ProblemData& data) {
  const Traits& traits = data.traits;
  if (traits.src_type != traits.wei_type || traits.src_type != traits.dst_type) {
    return fmt::format("{}:{}:{}", ToString(traits.src_type), ToString(traits.wei_type),
                       ToString(traits.dst_type));
  }
  const bool is_default = traits.src_type == DataType::kF32 && !OperationOf(data).is_reorder;
  return std::string(is_default ? "" : ToString(traits.src_type));
}

std::string PrintProblem(const Problem& problem, std::span<const Option> unsupported) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const Traits& traits = data.traits;
  const Operation& operation = OperationOf(data);
  const auto is_unsupported = [&](std::string_view key) {
    return std::any_of(unsupported.begin(), unsupported.end(),
                       [&](const Option& option) { return option.key == key; });
  };
  std::string text(problem.operation());
  const auto add = [&](std::string_view key, std::string_view value) {
    if (value.empty() || is_unsupported(key)) return;
    text += fmt::format(" --{}={}", key == "bia-mask" ? "bia_mask" : key, value);
  };

  const DataType implied_bias = traits.src_type == DataType::kF64 ? DataType::kF64 : DataType::kF32;
  const bool is_training = traits.direction == Direction::kForwardTraining;
  const bool direction_has_bias = traits.bias_type == implied_bias && !is_unsupported("dir") &&
                                  (is_training || traits.direction == Direction::kBackwardWeights);
  const std::string_view direction =
      direction_has_bias ? (is_training ? "FWD_B" : "BWD_WB") : ToString(traits.direction);
  if (direction != operation.default_direction) add("dir", direction);
  add("dt", PrintTypes(data));
  if (traits.bias_type != DataType::kNone && !direction_has_bias) {
    add("bia-dt", ToString(traits.bias_type));
  }
  add("bia-mask", PrintBiasMask(data));
  if (traits.src_layout != operation.default_layout) {
    add(HasWord(operation.options, "tag") ? "tag" : "stag", traits.src_layout.ToString());
  }
  add("flags", PrintBatchNormFlags(traits.batch_norm));
  if (!traits.wei_layout.is_any()) add("wtag", traits.wei_layout.ToString());
  if (!traits.dst_layout.is_any()) add("dtag", traits.dst_layout.ToString());
  add("attr-scales", PrintScales(data));
  add("attr-zero-points", PrintZeroPoints(data));
  add("attr-post-ops", PrintPostOps(data));
  if (traits.math_mode != MathMode::kStrict) add("attr-fpmath", ToString(traits.math_mode));
  if (traits.deterministic) add("attr-deterministic", "true");
  for (const Option& option : unsupported) {
    text += fmt::format(" --{}={}", option.name, option.value);
  }
  return text + ' ' + operation.print(data);
}

}  // namespace

std::string ParsedProblem::ToString() const { return PrintProblem(problem, unsupported); }

}  // namespace internal

std::string Problem::ToString() const { return internal::PrintProblem(*this, {}); }

}  // namespace planreg
