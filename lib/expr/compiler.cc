#include "lib/expr/compiler.h"

#include <algorithm>
#include <cctype>

#include "lib/base/error.h"
#include "lib/expr/parser.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"

namespace planreg::internal {

bool IsIdentifier(std::string_view text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         std::all_of(text.begin(), text.end(), is_word);
}

Status Compiler::Define(const std::string& name, std::string text) {
  if (!IsIdentifier(name)) return Invalid("'{}' is not a valid name", name);
  if (!definitions_.try_emplace(name, Definition{std::move(text)}).second) {
    return Invalid("'{}' is defined twice", name);
  }
  return {};
}

Status Compiler::Bind(const std::string& name, Value value) {
  PLANREG_TRY(Define(name, ""));
  definitions_[name].value = value;
  return {};
}

void Compiler::DefineDefault(const std::string& name, std::string text) {
  defaults_.try_emplace(name, Definition{std::move(text)});
}

Status Compiler::DefineTable(const std::string& name, schema::CurveT curve) {
  if (!IsValidCurve(curve)) {
    return Invalid("table '{}' needs at least one point, and increasing x, all finite", name);
  }
  tables_[name] = graph_->AddTable(std::move(curve));
  return {};
}

bool Compiler::Knows(std::string_view name) const {
  return definitions_.contains(name) || FindVariable(signature_, name) || FindDeviceFact(name);
}

Result<Value> Compiler::Compile(std::string_view text) {
  if (text.size() > kMaxExpressionLength) {
    return Error(StatusCode::kLimitExceeded, "an expression is longer than {} characters",
                 kMaxExpressionLength);
  }
  PLANREG_ASSIGN(const Value value, ExpressionParser(this, text).Parse());
  if (graph_->overflowed()) {
    return Error(StatusCode::kLimitExceeded, "the expressions hold more than {} operations",
                 kMaxNodes);
  }
  return value;
}

Result<Value> Compiler::Expand(std::string_view name, Definition* definition) {
  if (definition->value) return *definition->value;
  if (definition->in_progress) return Invalid("'{}' is defined in terms of itself", name);
  if (nesting_ > 2 * kMaxExpressionDepth) {
    return Error(StatusCode::kLimitExceeded, "values refer to each other more than {} levels deep",
                 2 * kMaxExpressionDepth);
  }
  definition->in_progress = true;
  Result<Value> value = Compile(definition->text);
  definition->in_progress = false;
  if (value.ok()) definition->value = *value;
  return At(fmt::format("value '{}'", name), std::move(value));
}

Result<Value> Compiler::Resolve(std::string_view name) {
  if (const auto found = definitions_.find(name); found != definitions_.end()) {
    return Expand(name, &found->second);
  }
  if (const auto variable = FindVariable(signature_, name)) {
    return graph_->Named(Opcode::Variable, StoredName(signature_, name), variable->is_integer,
                         DependencyOf(*variable));
  }
  if (const auto fact = FindDeviceFact(name)) {
    return graph_->Named(Opcode::DeviceFact, name, *fact < kFirstCalibratedFact, kOnDevice);
  }
  if (const auto found = defaults_.find(name); found != defaults_.end()) {
    return Expand(name, &found->second);
  }
  const auto is_alike = [&](const auto& entry) { return AreSameInAnyCase(entry.first, name); };
  const auto alike = std::ranges::find_if(definitions_, is_alike);
  if (alike != definitions_.end()) {
    const auto other = std::find_if(std::next(alike), definitions_.end(), is_alike);
    if (other == definitions_.end()) return Expand(alike->first, &alike->second);
    return Invalid("'{}' could be '{}' or '{}'", name, alike->first, other->first);
  }
  if (const std::string lower = LowerCase(name); Knows(lower)) return Resolve(lower);
  return Error(StatusCode::kNotFound, "unknown name '{}'", name);
}

}  // namespace planreg::internal
