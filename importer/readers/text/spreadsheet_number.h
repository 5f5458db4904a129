// Numbers as spreadsheets write them: 4760.5, 4760,5, 4,760.5, 4.760,5, 4 760, 4.7605E+03.
#pragma once

#include <optional>
#include <string_view>

namespace planreg::importer {

// What a cell is worth under each decimal mark. "4,760" has two readings; a word has none.
struct NumberReadings {
  std::optional<double> with_point;
  std::optional<double> with_comma;

  bool is_ambiguous() const { return with_point && with_comma && *with_point != *with_comma; }
};

// Infinity and NaN are not numbers here.
NumberReadings ReadSpreadsheetNumber(std::string_view cell);

}  // namespace planreg::importer
