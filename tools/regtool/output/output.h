// Results go to standard output, messages to standard error. Text from users and files passes
// through Printable, so that it cannot drive the terminal or break a table.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tools/report/text.h"

namespace planreg::regtool {

using Json = nlohmann::ordered_json;

// Each ends the line.
void PrintLine(std::string_view text = {});
void PrintHeading(std::string_view text);  // After an empty line.
void PrintJson(const Json& value);
void PrintMessage(std::string_view text);  // Keeps line breaks, for compiler logs.
void PrintWarning(std::string_view text);

class Table {
 public:
  // A heading that begins with '>' has its column aligned to the right. One that begins with '?'
  // has it left out if all its cells are empty.
  explicit Table(std::vector<std::string> headings);

  void AddRow(std::vector<std::string> cells);
  template <typename... Cells>
  void AddCells(const Cells&... cells) {
    AddRow({fmt::format("{}", cells)...});
  }
  bool empty() const { return rows_.size() == 1; }
  void Print(std::string_view indent = {}) const;
  // Indented under a heading, unless it has no rows. Returns whether it has.
  bool PrintUnder(std::string_view heading) const;

 private:
  std::vector<char> marks_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace planreg::regtool
