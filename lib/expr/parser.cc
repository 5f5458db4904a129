#include "lib/expr/parser.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "lib/base/error.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"

namespace planreg::internal {
namespace {

struct BinaryOperator {
  std::string_view token;
  int precedence;
  Opcode op;
  bool is_swapped = false;
};

// Longer tokens come before their prefixes.
constexpr BinaryOperator kBinaryOperators[] = {
    {"||", 1, Opcode::Or},          {"&&", 2, Opcode::And},
    {"==", 3, Opcode::Equal},       {"!=", 3, Opcode::NotEqual},
    {"<=", 4, Opcode::LessOrEqual}, {">=", 4, Opcode::LessOrEqual, true},
    {"<", 4, Opcode::Less},         {">", 4, Opcode::Less, true},
    {"+", 5, Opcode::Add},          {"-", 5, Opcode::Subtract},
    {"*", 6, Opcode::Multiply},     {"//", 6, Opcode::FloorDivide},
    {"/", 6, Opcode::Divide},       {"%", 6, Opcode::Remainder}};

struct ExpressionFunction {
  std::string_view name;
  Opcode op;
};

constexpr ExpressionFunction kExpressionFunctions[] = {{"ceil_div", Opcode::CeilDivide},
                                                       {"round_up", Opcode::CeilDivide},
                                                       {"min", Opcode::Min},
                                                       {"max", Opcode::Max},
                                                       {"abs", Opcode::Abs},
                                                       {"floor", Opcode::Floor},
                                                       {"ceil", Opcode::Ceil},
                                                       {"pow", Opcode::Pow},
                                                       {"sqrt", Opcode::Sqrt},
                                                       {"log2", Opcode::Log2},
                                                       {"ceil_log2", Opcode::CeilLog2},
                                                       {"div_magic", Opcode::DivMagic}};

bool NeedsIntegers(Opcode op) {
  return op == Opcode::FloorDivide || op == Opcode::Remainder || op == Opcode::CeilLog2 ||
         op == Opcode::DivMagic;
}

}  // namespace

Status ExpressionParser::Fail(size_t position, std::string_view cause, StatusCode code) const {
  constexpr size_t kShown = 160;
  return Error(code, "{} at column {} of \"{}{}\"", cause, position + 1, text_.substr(0, kShown),
               text_.size() > kShown ? "..." : "");
}

void ExpressionParser::SkipSpace() {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
}

bool ExpressionParser::Accept(std::string_view token) {
  SkipSpace();
  if (!text_.substr(position_).starts_with(token)) return false;
  position_ += token.size();
  return true;
}

Status ExpressionParser::Expect(std::string_view token) {
  return Accept(token) ? Status() : Fail(position_, fmt::format("expected '{}'", token));
}

std::string_view ExpressionParser::Word() {
  SkipSpace();
  const size_t start = position_;
  while (position_ < text_.size() &&
         (std::isalnum(static_cast<unsigned char>(text_[position_])) || text_[position_] == '_')) {
    ++position_;
  }
  return text_.substr(start, position_ - start);
}

// A word, with the prefix of a key if it has one.
std::string_view ExpressionParser::Name() {
  SkipSpace();
  const size_t start = position_;
  Accept(kKeyPrefix);
  Word();
  return text_.substr(start, position_ - start);
}

Result<std::string_view> ExpressionParser::Quoted() {
  PLANREG_TRY(Expect("'"));
  const size_t start = position_;
  const size_t end = text_.find('\'', start);
  if (end == std::string_view::npos) return Fail(start - 1, "a quote is not closed");
  position_ = end + 1;
  return text_.substr(start, end - start);
}

Result<Value> ExpressionParser::Parse() {
  PLANREG_ASSIGN(const Value value, Conditional());
  SkipSpace();
  if (position_ < text_.size()) {
    return Fail(position_, text_[position_] == '=' ? "expected '=='" : "expected an operator");
  }
  return value;
}

Result<Value> ExpressionParser::Conditional() {
  PLANREG_ASSIGN(const Value condition, Binary(1));
  if (!Accept("?")) return condition;
  ++depth_;
  PLANREG_ASSIGN(const Value if_true, Conditional());
  PLANREG_TRY(Expect(":"));
  PLANREG_ASSIGN(const Value if_false, Conditional());
  --depth_;
  return graph_->Make(Opcode::Select, condition, if_true, if_false);
}

Result<Value> ExpressionParser::Binary(int min_precedence) {
  PLANREG_ASSIGN(Value left, Unary());
  for (;;) {
    SkipSpace();
    const size_t start = position_;
    const auto* next = std::find_if(
        std::begin(kBinaryOperators), std::end(kBinaryOperators),
        [&](const BinaryOperator& entry) { return text_.substr(start).starts_with(entry.token); });
    if (next == std::end(kBinaryOperators) || next->precedence < min_precedence) return left;
    position_ += next->token.size();
    PLANREG_ASSIGN(const Value right, Binary(next->precedence + 1));
    if (NeedsIntegers(next->op) && !(left.is_integer && right.is_integer)) {
      return Fail(start, fmt::format("'{}' needs integers", next->token));
    }
    left = next->is_swapped ? graph_->Make(next->op, right, left)
                            : graph_->Make(next->op, left, right);
  }
}

Result<Value> ExpressionParser::Unary() {
  if (++depth_ > kMaxExpressionDepth) {
    return Fail(position_, fmt::format("nested more than {} deep", kMaxExpressionDepth),
                StatusCode::kLimitExceeded);
  }
  const bool negates = Accept("-");
  const bool inverts = !negates && Accept("!");
  PLANREG_ASSIGN(const Value operand, negates || inverts ? Unary() : Primary());
  --depth_;
  if (negates) return graph_->Make(Opcode::Subtract, graph_->Constant(0), operand);
  return inverts ? graph_->Make(Opcode::Equal, operand, graph_->Constant(0)) : operand;
}

// Reads "dtype == 'bf16'", with != or in either order, if that comes next. Labels are part of the
// signature, so the result is a constant. A key that is a size here equals no label.
std::optional<Value> ExpressionParser::LabelComparison() {
  const size_t start = position_;
  std::optional<std::string_view> word;
  std::string_view name;
  const auto read_side = [&] {
    SkipSpace();
    if (!text_.substr(position_).starts_with('\'')) {
      name = Name();
    } else if (const Result<std::string_view> quoted = Quoted(); quoted.ok()) {
      word = *quoted;
    }
  };
  read_side();
  const bool is_equal = Accept("==");
  if (is_equal || Accept("!=")) read_side();
  const std::optional<std::string_view> label = FindLabel(compiler_->signature_, name);
  if (word && label && (label->empty() ? !FindSymbol(*word) : !compiler_->Knows(name))) {
    has_compared_label_ = true;
    return graph_->Constant((!label->empty() && *label == *word) == is_equal ? 1 : 0);
  }
  position_ = start;
  return std::nullopt;
}

Result<Value> ExpressionParser::Primary() {
  if (Accept("(")) {
    PLANREG_ASSIGN(const Value inner, Conditional());
    PLANREG_TRY(Expect(")"));
    return inner;
  }
  const size_t start = position_;
  const char first = start < text_.size() ? text_[start] : '\0';
  if ((first >= '0' && first <= '9') || first == '.') return Number();
  if (const std::optional<Value> comparison = LabelComparison()) return *comparison;
  if (first == '\'') {
    PLANREG_ASSIGN(const std::string_view word, Quoted());
    const auto symbol = FindSymbol(word);
    if (!symbol) return Fail(start, fmt::format("unknown symbol '{}'", word));
    return graph_->Constant(static_cast<double>(*symbol));
  }
  const std::string_view name = Name();
  if (name.empty()) return Fail(start, "expected a value");
  if (Accept("(")) return Call(name, start);
  compiler_->nesting_ += depth_;
  Result<Value> value = compiler_->Resolve(name);
  compiler_->nesting_ -= depth_;
  if (value.status().code() != StatusCode::kNotFound) return value;
  const std::optional<std::string_view> label = FindLabel(compiler_->signature_, name);
  if (!label) return Fail(start, value.status().message());
  // In "window == 'None' || window > 64", the key is a size in other problems.
  if (has_compared_label_) return graph_->Constant(kInvalid);
  return Fail(start, fmt::format("'{0}' is a label, and can only be compared, as in {0} == '{1}',",
                                 name, *label));
}

Result<Value> ExpressionParser::Number() {
  const size_t start = position_;
  double number = 0;
  const auto [end, error] = std::from_chars(&text_[start], text_.data() + text_.size(), number);
  if (error != std::errc()) return Fail(start, "malformed number");
  position_ = end - text_.data();
  const bool is_integer =
      text_.substr(start, position_ - start).find_first_of(".eE") == std::string_view::npos;
  if (is_integer && number >= kIntegerLimit) return Fail(start, "an integer must be below 2^53");
  return graph_->Constant(number, is_integer);
}

Result<Value> ExpressionParser::LayoutCall(bool is_test) {
  constexpr std::string_view kSlots[] = {"src", "wei", "dst"};
  const size_t start = position_;
  const auto slot = std::find(kSlots, kSlots + kSlotCount, Word()) - kSlots;
  if (slot == kSlotCount) return Fail(start, "expected src, wei or dst");
  PLANREG_TRY(Expect(","));
  PLANREG_ASSIGN(const std::string_view tag, Quoted());
  PLANREG_TRY(Expect(")"));
  const auto layout = ParseKernelLayout(compiler_->signature_, static_cast<Slot>(slot), tag);
  if (!layout.ok()) return Fail(start, layout.status().message());
  return is_test ? graph_->IsLayout(static_cast<int>(slot), layout->code())
                 : graph_->Constant(static_cast<double>(layout->code()));
}

Result<Value> ExpressionParser::InterpolationCall() {
  const size_t start = position_;
  const std::string_view name = Word();
  const auto table = compiler_->tables_.find(name);
  if (table == compiler_->tables_.end())
    return Fail(start, fmt::format("unknown table '{}'", name));
  PLANREG_TRY(Expect(","));
  PLANREG_ASSIGN(const Value x, Conditional());
  PLANREG_TRY(Expect(")"));
  return graph_->Interpolate(x, table->second);
}

Result<Value> ExpressionParser::Call(std::string_view function, size_t start) {
  if (function == "layout" || function == "is_layout") return LayoutCall(function != "layout");
  if (function == "interp") return InterpolationCall();
  const auto* entry =
      std::find_if(std::begin(kExpressionFunctions), std::end(kExpressionFunctions),
                   [&](const ExpressionFunction& known) { return known.name == function; });
  if (entry == std::end(kExpressionFunctions)) {
    return Fail(start, fmt::format("unknown function '{}'", function));
  }
  std::vector<Value> arguments;
  do {
    PLANREG_ASSIGN(const Value argument, Conditional());
    arguments.push_back(argument);
  } while (Accept(","));
  PLANREG_TRY(Expect(")"));

  const auto arity = static_cast<size_t>(Arity(entry->op));
  const bool takes_more = entry->op == Opcode::Min || entry->op == Opcode::Max;
  if (arguments.size() < arity || (arguments.size() > arity && !takes_more)) {
    return Fail(start,
                fmt::format("{} takes {} argument{}", function, arity, arity > 1 ? "s" : ""));
  }
  if (NeedsIntegers(entry->op) && !arguments[0].is_integer) {
    return Fail(start, fmt::format("{} needs an integer", function));
  }
  Value result = arity == 1 ? graph_->Make(entry->op, arguments[0]) : arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) {
    result = graph_->Make(entry->op, result, arguments[i]);
  }
  return function == "round_up" ? graph_->Make(Opcode::Multiply, result, arguments[1]) : result;
}

}  // namespace planreg::internal
