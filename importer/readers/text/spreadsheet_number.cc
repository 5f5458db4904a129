#include "importer/readers/text/spreadsheet_number.h"

#include <cmath>
#include <string>

#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

std::optional<double> FiniteNumber(std::string_view text) {
  const std::optional<double> value = internal::ToDouble(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> ReadWithDecimalMark(std::string_view cell, char decimal_mark) {
  std::string plain;
  if (cell.starts_with('-') || cell.starts_with('+')) {
    plain = cell.front();
    cell.remove_prefix(1);
  }
  const std::string_view whole = cell.substr(0, cell.find(decimal_mark));
  const size_t first_separator = whole.find_first_of(".,' ");
  if (first_separator == std::string_view::npos) {
    plain += whole;
  } else {
    if (first_separator == 0 || first_separator > 3 || whole.front() == '0') return std::nullopt;
    const auto groups = internal::SplitAt(whole, whole[first_separator]);
    for (size_t i = 0; i < groups.size(); ++i) {
      if (groups[i].find_first_not_of("0123456789") != std::string_view::npos ||
          (i > 0 && groups[i].size() != 3)) {
        return std::nullopt;
      }
      plain += groups[i];
    }
  }
  if (whole.size() < cell.size()) (plain += '.') += cell.substr(whole.size() + 1);
  return FiniteNumber(plain);
}

}  // namespace

NumberReadings ReadSpreadsheetNumber(std::string_view cell) {
  if (cell.find_first_of(".,' ") == std::string_view::npos) {
    const std::optional<double> value = FiniteNumber(cell);
    return {value, value};
  }
  return {ReadWithDecimalMark(cell, '.'), ReadWithDecimalMark(cell, ',')};
}

}  // namespace planreg::importer
