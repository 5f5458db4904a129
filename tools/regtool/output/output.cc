#include "tools/regtool/output/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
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

std::string ThreeDigits(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // The C1 controls, in UTF-8.
      printable += fmt::format("\\u{:04x}", next);
      ++i;
    } else if (byte < 0x20 || byte == 0x7f) {
      printable += fmt::format("\\x{:02x}", byte);
    } else {
      printable += text[i];
    }
  }
  return printable;
}

void PrintLine(std::string_view text) { WriteLine(stdout, Printable(text)); }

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

std::string FormatTime(double time_ns) {
  if (!std::isfinite(time_ns)) return "-";
  if (time_ns < 999.5) return fmt::format("{:.0f} ns", time_ns);
  if (time_ns < 999.5e3) return ThreeDigits(time_ns / 1e3, "us");
  if (time_ns < 999.5e6) return ThreeDigits(time_ns / 1e6, "ms");
  return ThreeDigits(time_ns / 1e9, "s");
}

std::string FormatBytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return ThreeDigits(bytes, unit);
  }
  return ThreeDigits(bytes / 1024, "TiB");
}

std::string FormatShare(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string CountOf(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    aligns_right_.push_back(heading.starts_with('>'));
    if (aligns_right_.back()) heading.erase(0, 1);
  }
  AddRow(std::move(headings));
}

void Table::AddRow(std::vector<std::string> cells) {
  cells.resize(aligns_right_.size());
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::Print(std::string_view indent) const {
  std::vector<size_t> widths(aligns_right_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], DisplayWidth(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - DisplayWidth(row[i]), ' ');
      line += (aligns_right_[i] ? padding + row[i] : row[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    WriteLine(stdout, std::move(line));
  }
}

}  // namespace planreg::regtool
