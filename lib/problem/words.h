// Small text helpers for the parsers. None depends on the locale.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace planreg::internal {

inline constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr char LowerCase(char c) { return IsUpper(c) ? static_cast<char>(c - 'A' + 'a') : c; }

std::string LowerCase(std::string_view text);
constexpr bool AreSameInAnyCase(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return LowerCase(x) == LowerCase(y); });
}
std::string_view TrimSpace(std::string_view text);

// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> SplitAt(std::string_view text, char separator);
std::vector<std::string_view> SplitWords(std::string_view text,
                                         std::string_view gaps = kWhiteSpace);
bool HasWord(std::string_view words, std::string_view word);

// Each takes the whole text, with an optional sign, and gives nothing if it is out of range.
std::optional<int64_t> ToInteger(std::string_view text);
std::optional<float> ToFloat(std::string_view text);
std::optional<double> ToDouble(std::string_view text);

// A user's text in quotes for a message, shortened, with unprintable bytes escaped.
std::string Quoted(std::string_view text);

}  // namespace planreg::internal
