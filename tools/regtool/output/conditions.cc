#include "tools/regtool/output/conditions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "lib/problem/trait_words.h"
#include "lib/problem/words.h"

namespace planreg::regtool {
namespace {

using Parts = std::vector<std::string_view>;

// Splits at the separators that stand outside all parentheses.
Parts SplitOutside(std::string_view text, std::string_view separator) {
  Parts parts;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += (text[i] == '(') - (text[i] == ')');
    if (depth != 0 || !text.substr(i).starts_with(separator)) continue;
    parts.push_back(internal::TrimSpace(text.substr(start, i - start)));
    start = i + separator.size();
    i = start - 1;
  }
  parts.push_back(internal::TrimSpace(text.substr(start)));
  return parts;
}

bool IsParenthesised(std::string_view text) {
  int depth = 0;
  for (const char& c : text) {
    depth += (c == '(') - (c == ')');
    if (depth == 0) return c == ')' && &c == &text.back();
  }
  return false;
}

bool IsSymbol(std::string_view text) {
  return text.size() > 2 && text[0] == '\'' && text.find('\'', 1) == text.size() - 1;
}

// "a_type is f16 or bf16" is the subject "a_type is" and two choices. Other text has no choices.
struct Clause {
  std::string subject;
  Parts choices = {};

  std::string text() const {
    return choices.empty() ? subject : subject + " " + ListOfChoices(choices);
  }
};

// Types compare by their place in the list of all types, which no reader knows.
Parts TypesThat(std::string_view subject, std::string_view relation, std::string_view type,
                const internal::Requirements& bucket) {
  const auto bound = internal::ValueFor<size_t>(internal::kTypeWords, type);
  const uint8_t bits = subject == "a_type"   ? bucket.a_bits
                       : subject == "b_type" ? bucket.b_bits
                                             : 0;
  const bool may_be_absent = subject.starts_with("post") || subject.ends_with("bias_type");
  Parts types;
  for (size_t i = may_be_absent ? 0 : 1; bound && i < internal::kTypeWords.size(); ++i) {
    const bool holds = i == *bound ? relation.ends_with('=') : (i < *bound) == (relation[0] == '<');
    if (holds && (bits == 0 || bits == internal::kTypeBits[i]))
      types.push_back(internal::kTypeWords[i]);
  }
  return types;
}

Clause TestInWords(std::string_view text, const internal::Requirements& bucket) {
  constexpr std::string_view kLayoutTest = "is_layout";
  if (text.starts_with(kLayoutTest) && IsParenthesised(text.substr(kLayoutTest.size()))) {
    const Parts parts = internal::SplitAt(text.substr(kLayoutTest.size() + 1), '\'');
    if (parts.size() == 3)
      return {fmt::format("the layout of {} is", SplitOutside(parts[0], ",")[0]), {parts[1]}};
  }
  for (const std::string_view relation : {"==", "!=", "<=", ">=", "<", ">"}) {
    const Parts sides = SplitOutside(text, relation);
    if (sides.size() != 2 || !IsSymbol(sides[1])) continue;
    const std::string_view word = sides[1].substr(1, sides[1].size() - 2);
    if (relation == "==") return {fmt::format("{} is", sides[0]), {word}};
    if (relation == "!=") return {fmt::format("{} is not {}", sides[0], word)};
    std::string_view subject = sides[0];
    const bool is_of_each =
        relation[0] == '<' && subject.starts_with("max") && IsParenthesised(subject.substr(3));
    if (is_of_each) subject = subject.substr(4, subject.size() - 5);
    Parts types = TypesThat(subject, relation, word, bucket);
    if (types.empty() || subject.find("type") == subject.npos) break;
    return {fmt::format("{}{} is", is_of_each ? "each of " : "", subject), std::move(types)};
  }
  return {std::string(text)};
}

Clause ClauseOf(std::string_view text, const internal::Requirements& bucket) {
  const auto in_words = [&](std::string_view part) { return ClauseOf(part, bucket).text(); };
  if (const Parts parts = SplitOutside(text, "?"); parts.size() > 1) {
    const Parts branches = SplitOutside(parts[1], ":");
    if (parts.size() > 2 || branches.size() != 2) return {std::string(text)};
    // A branch may be meant for another bucket.
    return {fmt::format("if {} then {}, else {}", in_words(parts[0]),
                        ClauseOf(branches[0], {}).text(), ClauseOf(branches[1], {}).text())};
  }
  for (const bool is_choice : {true, false}) {
    const Parts parts = SplitOutside(text, is_choice ? "||" : "&&");
    if (parts.size() == 1) continue;
    std::vector<Clause> clauses;
    for (const std::string_view part : parts) {
      Clause clause = ClauseOf(part, bucket);
      if (is_choice && !clause.choices.empty() && !clauses.empty() &&
          !clauses.back().choices.empty() && clauses.back().subject == clause.subject) {
        std::ranges::copy(clause.choices, std::back_inserter(clauses.back().choices));
      } else {
        clauses.push_back(std::move(clause));
      }
    }
    std::string joined = clauses[0].text();
    for (size_t i = 1; i < clauses.size(); ++i) {
      joined += fmt::format("{} {} {}", clauses[i - 1].choices.size() > 1 ? "," : "",
                            is_choice ? "or" : "and", clauses[i].text());
    }
    return {joined};
  }
  if (IsParenthesised(text)) return {"(" + in_words(text.substr(1, text.size() - 2)) + ")"};
  if (!text.starts_with('!')) return TestInWords(text, bucket);
  // `!` binds more tightly than "not" reads, so only a lone operand may follow.
  const std::string_view operand = text.substr(1);
  const auto call = std::ranges::find_if(
      operand, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  if (call != operand.end() && !IsParenthesised({call, operand.end()})) return {std::string(text)};
  const Clause clause = ClauseOf(operand, bucket);
  return {clause.choices.empty() ? "not " + clause.subject
                                 : fmt::format("{} not {}", clause.subject, clause.choices[0])};
}

}  // namespace

std::string ConditionInWords(std::string_view expression, const internal::Requirements& bucket) {
  // A stored text need not be one that compiles, and this bounds the recursion.
  constexpr size_t kLongestExpression = 4096;
  if (expression.size() > kLongestExpression) return std::string(expression);
  return ClauseOf(internal::TrimSpace(expression), bucket).text();
}

std::string ListOfChoices(std::span<const std::string_view> choices) {
  if (choices.size() < 2) return fmt::format("{}", fmt::join(choices, ""));
  return fmt::format("{} or {}", fmt::join(choices.first(choices.size() - 1), ", "),
                     choices.back());
}

}  // namespace planreg::regtool
