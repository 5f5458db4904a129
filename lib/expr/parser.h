#pragma once

#include <optional>
#include <string_view>

#include "lib/expr/compiler.h"

namespace planreg::internal {

// Reads one expression by recursive descent, making nodes as it goes.
class ExpressionParser {
 public:
  ExpressionParser(Compiler* compiler, std::string_view text)
      : compiler_(compiler), graph_(compiler->graph_), text_(text) {}

  Result<Value> Parse();

 private:
  Result<Value> Conditional();
  Result<Value> Binary(int min_precedence);
  Result<Value> Unary();
  Result<Value> Primary();
  std::optional<Value> LabelComparison();
  Result<Value> Number();
  Result<Value> Call(std::string_view function, size_t start);
  Result<Value> LayoutCall(bool is_test);
  Result<Value> InterpolationCall();
  Result<std::string_view> Quoted();

  void SkipSpace();
  std::string_view Word();
  std::string_view Name();
  bool Accept(std::string_view token);
  Status Expect(std::string_view token);
  Status Fail(size_t position, std::string_view cause,
              StatusCode code = StatusCode::kInvalidArgument) const;

  Compiler* compiler_;
  Graph* graph_;
  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
  bool has_compared_label_ = false;
};

}  // namespace planreg::internal
