#include "lib/select/failed_req.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/problem/operation.h"
#include "lib/problem/trait_words.h"

namespace planreg::internal {
namespace {

constexpr std::string_view kLayoutVariables[] = {"src_layout", "wei_layout", "dst_layout"};

// The failed comparisons under a req's && and ||. Of alternatives, the nearest miss counts.
std::vector<uint16_t> FailedComparisons(const Program& program, std::span<const double> values,
                                        uint16_t req) {
  std::vector<double> misses(req + 1);
  for (size_t i = 0; i <= req; ++i) {
    const Program::Node& node = program[i];
    misses[i] = Holds(values[i])         ? 0
                : node.op == Opcode::And ? misses[node.a] + misses[node.b]
                : node.op == Opcode::Or  ? std::max(std::min(misses[node.a], misses[node.b]), 1.0)
                                         : 1;
  }
  std::vector<bool> is_blamed(req + 1);
  is_blamed[req] = true;
  std::vector<uint16_t> failed;
  for (size_t i = req + 1; i-- > 0;) {
    const Program::Node& node = program[i];
    if (!is_blamed[i] || misses[i] == 0) continue;
    if (node.op == Opcode::And) {
      is_blamed[node.a] = is_blamed[node.b] = true;
    } else if (node.op == Opcode::Or) {
      if (misses[node.a] <= misses[node.b]) is_blamed[node.a] = true;
      if (misses[node.b] <= misses[node.a]) is_blamed[node.b] = true;
    } else {
      failed.push_back(i);
    }
  }
  return failed;
}

std::string LayoutText(const Problem& problem, size_t slot) {
  if (IsStrided(problem, static_cast<Slot>(slot))) return "strided";
  return LayoutOf(problem.traits(), OperationOf(problem).SwapSlot(static_cast<int>(slot)))
      .ToString();
}

std::string PostOpsText(const Problem& problem) {
  std::string text;
  for (const PostOp& op : problem.traits().post_ops) {
    if (op.kind == PostOpKind::kNone) break;
    text += fmt::format("{}{}", text.empty() ? "" : "+", WordFor(kPostOpWords, op.kind));
  }
  return text.empty() ? "none" : text;
}

std::string VariableText(const Problem& problem, const Program::Node& node, std::string_view name,
                         double value) {
  const size_t slot =
      std::find(kLayoutVariables, kLayoutVariables + kSlotCount, name) - kLayoutVariables;
  if (slot < kSlotCount) return LayoutText(problem, slot);
  if (node.dependencies & kOnShape) return fmt::format("{}", value);
  const auto index = static_cast<int64_t>(value);
  if (name == "post_ops") return PostOpsText(problem);
  if (name == "form") return std::string(problem.operation());
  if (name == "direction") return std::string(WordFor(kDirectionWords, index));
  if (name == "math_mode") return std::string(WordFor(kMathModeWords, index));
  if (name.ends_with("_type")) return std::string(WordFor(kTypeWords, index));
  if (name.ends_with("_kind")) return std::string(WordFor(kPostOpWords, index));
  if (name.ends_with("_granularity")) return std::string(WordFor(kGranularityWords, index));
  return fmt::format("{}", value);
}

}  // namespace

std::string WhyReqFails(const Program& program, std::span<const double> values, uint16_t req,
                        const Problem& problem) {
  if (std::isnan(values[req])) return " (overflow or division by zero)";
  constexpr size_t kMaxShown = 6;
  std::vector<std::string> facts;
  for (const uint16_t index : program.Slice(FailedComparisons(program, values, req))) {
    const Program::Node& node = program[index];
    if (node.op != Opcode::Variable && node.op != Opcode::IsLayout) continue;
    const std::string_view name = node.op == Opcode::IsLayout
                                      ? kLayoutVariables[node.a]
                                      : std::string_view(program.name(node));
    std::string fact =
        fmt::format("{} is {}", name, VariableText(problem, node, name, values[index]));
    if (facts.size() < kMaxShown && std::find(facts.begin(), facts.end(), fact) == facts.end()) {
      facts.push_back(std::move(fact));
    }
  }
  std::string text;
  for (const std::string& fact : facts) text += (text.empty() ? " (" : ", ") + fact;
  return text.empty() ? text : text + ")";
}

}  // namespace planreg::internal
