#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "planreg/status.h"

namespace planreg::importer {

struct CsvText {
  std::string_view text;  // Lines end in '\n'.
  char delimiter = ',';
  std::string_view path;  // These two are for messages.
  size_t first_line = 1;
};

using CsvRowHandler = std::function<Status(std::span<const std::string> cells, size_t line)>;

// Hands over each row that is not blank, without its trailing empty cells, with the line on which
// it starts. Stops at the first failure, and puts the place before its message.
Status ForEachCsvRow(const CsvText& input, const CsvRowHandler& handle);

// A quoted cell. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string ToCsvTextCell(std::string_view text);
// Takes that apostrophe off a cell that was read.
std::string_view WithoutFormulaGuard(std::string_view cell);

}  // namespace planreg::importer
