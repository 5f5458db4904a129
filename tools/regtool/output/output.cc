#include "tools/regtool/output/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace planreg::regtool {
namespace {

void WriteLine(FILE* stream, std::string line) {
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
}

size_t DisplayWidth(const std::string& text) {
  // fmt pads by display width, so the padding that it adds gives that width away.
  const size_t room = 2 * text.size();
  return room - (fmt::formatted_size("{:<{}}", text, room) - text.size());
}

}  // namespace

void PrintLine(std::string_view text) { WriteLine(stdout, Printable(text)); }

void PrintHeading(std::string_view text) { WriteLine(stdout, "\n" + Printable(text)); }

void PrintJson(const Json& value) {
  WriteLine(stdout, value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void PrintMessage(std::string_view text) {
  std::fflush(stdout);
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    WriteLine(stderr, (start == 0 ? "" : "  ") + Printable(text.substr(start, end - start)));
    start = end + 1;
  }
}

void PrintWarning(std::string_view text) { PrintMessage(fmt::format("warning: {}", text)); }

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    marks_.push_back(heading.empty() ? ' ' : heading[0]);
    if (marks_.back() == '>' || marks_.back() == '?') heading.erase(0, 1);
  }
  AddRow(std::move(headings));
}

void Table::AddRow(std::vector<std::string> cells) {
  cells.resize(marks_.size());
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::Print(std::string_view indent) const {
  std::vector<size_t> widths(marks_.size());
  std::vector<bool> is_shown(marks_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], DisplayWidth(row[i]));
      if (marks_[i] != '?' || (&row != rows_.data() && !row[i].empty())) is_shown[i] = true;
    }
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (!is_shown[i]) continue;
      const std::string padding(widths[i] - DisplayWidth(row[i]), ' ');
      line += (marks_[i] == '>' ? padding + row[i] : row[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    WriteLine(stdout, std::move(line));
  }
}

bool Table::PrintUnder(std::string_view heading) const {
  if (empty()) return false;
  PrintHeading(heading);
  Print("  ");
  return true;
}

}  // namespace planreg::regtool
