// The names through which expressions read a normalised problem; docs/reference/expressions.md
// lists them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/problem.h"

namespace planreg::internal {

struct Variable {
  uint32_t id = 0;  // Valid in this process only: registries store names.
  bool is_integer = true;
  bool is_trait = false;            // The same for every shape.
  bool is_requirement = false;      // The same for every problem of a bucket.
  bool is_launch_constant = false;  // Not part of the key, so only kernel arguments may use it.
};

// "key.rows" is the key `rows` of a custom operation, whatever else has that name.
inline constexpr std::string_view kKeyPrefix = "key.";

// `signature` is that of Requirements. A custom operation's sizes match in any case.
std::optional<Variable> FindVariable(std::string_view signature, std::string_view name);
// The one spelling of a variable that registries store: in lower case, and with the prefix only
// where a trait has the same name. The variable must exist.
std::string StoredName(std::string_view signature, std::string_view name);
// All of them, as they are stored.
std::vector<std::string> VariableNames(std::string_view signature);
// The label of a custom operation's key: empty if it is a size, nothing if there is no such key.
std::optional<std::string_view> FindLabel(std::string_view signature, std::string_view name);

// `id` must come from the problem's own signature. It is on the hot path of every lookup.
double ReadVariable(const Problem& problem, uint32_t id);

// The value of a quoted word in an expression: a type, math mode, direction, granularity,
// post-op kind or form.
std::optional<int64_t> FindSymbol(std::string_view word);

// The user's tag over kernel axes, as it would be if no size were 1.
Layout SizeFreeLayout(const Problem& problem, int slot);

// Whether a tensor whose layout is `any` counts as having a layout that it could be given.
enum class OpenLayouts : uint8_t { kMatchOpen, kMatchAll };

// An expression that holds for exactly the problems with this one's form and traits, leaving out
// launch constants and determinism. Layouts are written with is_layout(), and so hold at any size.
std::string TraitsExpression(const Problem& problem, OpenLayouts open = OpenLayouts::kMatchOpen);

}  // namespace planreg::internal
