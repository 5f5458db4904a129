#include "lib/problem/words.h"

#include <fmt/core.h>

#include <charconv>

namespace planreg::internal {
namespace {

template <typename T>
std::optional<T> ToNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = LowerCase(c);
  return lower;
}

std::string_view TrimSpace(std::string_view text) {
  const size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

std::vector<std::string_view> SplitAt(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> SplitWords(std::string_view text, std::string_view gaps) {
  std::vector<std::string_view> words;
  size_t start = text.find_first_not_of(gaps);
  while (start != std::string_view::npos) {
    const size_t end = text.find_first_of(gaps, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(gaps, end);
  }
  return words;
}

bool HasWord(std::string_view words, std::string_view word) {
  if (word.empty()) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return true;
  }
  return false;
}

std::optional<int64_t> ToInteger(std::string_view text) { return ToNumber<int64_t>(text); }
std::optional<float> ToFloat(std::string_view text) { return ToNumber<float>(text); }
std::optional<double> ToDouble(std::string_view text) { return ToNumber<double>(text); }

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 160;
  std::string quoted = "'";
  for (const char c : text.substr(0, kLongest)) {
    if (c >= ' ' && c <= '~') {
      quoted += c;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return quoted + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace planreg::internal
