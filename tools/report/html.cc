#include "tools/report/html.h"

#include <algorithm>

#include "tools/report/text.h"

namespace planreg::regtool {
namespace {

constexpr size_t kMaxShownCharacters = 300;

struct Character {
  char32_t code = 0;
  size_t bytes = 0;  // 0 if the text does not start with UTF-8.
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7f >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return {};
    code = code << 6 | (next & 0x3f);
  }
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[bytes] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return {};
  return {code, bytes};
}

// These would turn round the text that follows a name.
bool SetsWritingDirection(char32_t code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  constexpr std::string_view kSpecial = "&<>\"'";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
  const std::string printable = Printable(text);
  std::string_view rest = printable;
  std::string escaped;
  for (size_t shown = 0; !rest.empty(); ++shown) {
    if (shown == kMaxShownCharacters) return escaped + "…";
    const auto [code, bytes] = FirstCharacter(rest);
    if (bytes == 0) {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[0]));
    } else if (SetsWritingDirection(code)) {
      escaped += fmt::format("\\u{:04x}", uint32_t{code});
    } else if (const size_t special = kSpecial.find(rest[0]); special != kSpecial.npos) {
      escaped += kEntities[special];
    } else {
      escaped += rest.substr(0, bytes);
    }
    rest.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return escaped;
}

HtmlTable::HtmlTable(const std::vector<std::string_view>& headings) {
  for (std::string_view heading : headings) {
    const std::string_view style = heading.starts_with('>')   ? "number"
                                   : heading.starts_with('`') ? "code"
                                                              : "";
    if (!style.empty()) heading.remove_prefix(1);
    attributes_.push_back(style.empty() ? Html() : Markup(" class='{}'", style));
    head_ += Markup("<th{}>{}</th>", attributes_.back(), heading);
  }
}

void HtmlTable::AddCells(const std::vector<Html>& cells) {
  Html row;
  for (size_t i = 0; i < attributes_.size(); ++i)
    row += Markup("<td{}>{}</td>", attributes_[i], i < cells.size() ? cells[i] : Html());
  body_ += Markup("<tr>{}</tr>\n", row);
}

Html HtmlTable::ToHtml() const {
  return Markup(
      "<div class='table'><table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table></div>\n",
      head_, body_);
}

}  // namespace planreg::regtool
