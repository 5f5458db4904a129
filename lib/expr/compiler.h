#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "lib/expr/graph.h"
#include "planreg/status.h"

namespace planreg::internal {

inline constexpr size_t kMaxExpressionLength = 4096;
inline constexpr int kMaxExpressionDepth = 64;

// Turns expression text into nodes of a graph. A name is looked for among bindings and
// definitions, then the problem's variables, device facts, and last the defaults. If none has
// it, it may be one of the first three in another case.
class Compiler {
 public:
  Compiler(std::string signature, Graph* graph) : signature_(std::move(signature)), graph_(graph) {}

  // The first two fail if the name is malformed or already taken.
  Status Bind(const std::string& name, Value value);
  Status Define(const std::string& name, std::string text);
  void DefineDefault(const std::string& name, std::string text);
  Status DefineTable(const std::string& name, schema::CurveT curve);

  bool Knows(std::string_view name) const;

  // A failure's message gives the cause, the column and the text.
  Result<Value> Compile(std::string_view text);
  Result<Value> Resolve(std::string_view name);

 private:
  friend class ExpressionParser;

  struct Definition {
    std::string text;
    std::optional<Value> value;
    bool in_progress = false;
  };

  Result<Value> Expand(std::string_view name, Definition* definition);

  std::string signature_;
  Graph* graph_;
  std::map<std::string, Definition, std::less<>> definitions_;
  std::map<std::string, Definition, std::less<>> defaults_;
  std::map<std::string, size_t, std::less<>> tables_;
  int nesting_ = 0;  // Summed over the values being expanded, to bound the recursion.
};

// Whether the text is a letter or underscore followed by letters, digits and underscores.
bool IsIdentifier(std::string_view text);

}  // namespace planreg::internal
