// Markup in which nothing but a format string can make a tag, so that users' text stays text.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace planreg::regtool {

struct Html {
  std::string markup;

  Html& operator+=(const Html& more) {
    markup += more.markup;
    return *this;
  }
};

// Safe between tags and in quoted attributes. What would not show as itself becomes an escape such
// as \x1b, and a very long text loses its end.
std::string EscapeHtml(std::string_view text);

template <typename T>
auto ToMarkup(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return std::string_view(value.markup);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return EscapeHtml(value);
  }
}

// Like fmt::format, but every argument that is neither Html nor a number is escaped.
template <typename... Args>
Html Markup(fmt::format_string<decltype(ToMarkup(std::declval<const Args&>()))...> format,
            const Args&... args) {
  return {fmt::format(format, ToMarkup(args)...)};
}

class HtmlTable {
 public:
  // A heading that begins with '>' has its column aligned to the right, and one that begins with
  // '`' has it set as code.
  explicit HtmlTable(const std::vector<std::string_view>& headings);

  template <typename... Cells>
  void AddRow(const Cells&... cells) {
    AddCells({Markup("{}", cells)...});
  }
  Html ToHtml() const;

 private:
  void AddCells(const std::vector<Html>& cells);

  std::vector<Html> attributes_;  // For each column.
  Html head_;
  Html body_;
};

}  // namespace planreg::regtool
