#include "importer/readers/timings/table_numbers.h"

#include <tuple>
#include <utility>

#include "importer/readers/text/spreadsheet_number.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {

Result<std::optional<double>> TableNumbers::Read(std::string_view cell, size_t line) {
  const NumberReadings readings = ReadSpreadsheetNumber(cell);
  if (!readings.is_ambiguous())
    return readings.with_point ? readings.with_point : readings.with_comma;
  FindWitnesses();
  const bool has_comma = comma_.line != 0;
  const bool has_point = point_.line != 0;
  // Semicolons are the habit of places that write 4760 as 4.760.
  const bool is_plain = cell.find('.') != std::string_view::npos && header_.body.delimiter != ';';
  if (has_comma ? has_point : !has_point && !is_plain) {
    return internal::Invalid(
        "{} may mean {} or {}{}; write numbers without thousands separators, and fractions with "
        "other than three decimals",
        internal::Quoted(cell), *readings.with_point, *readings.with_comma,
        has_comma ? fmt::format(", as line {} has a decimal point and line {} a decimal comma",
                                point_.line, comma_.line)
                  : "");
  }
  const std::optional<double> number = has_comma ? readings.with_comma : readings.with_point;
  const Witness& witness = has_comma ? comma_ : point_;
  if (!choice_)
    choice_ = {has_comma ? ',' : '.', line, std::string(cell), *number, witness.line, witness.cell};
  return number;
}

bool TableNumbers::MayHaveDecimalCommas() {
  FindWitnesses();
  return comma_.line != 0 || (point_.line == 0 && header_.body.delimiter != ',');
}

void TableNumbers::FindWitnesses() {
  if (std::exchange(has_searched_, true)) return;
  // A failure here will come up again, in its turn.
  std::ignore = ForEachCsvRow(header_.body, [&](TableCells cells, size_t line) {
    if (CellAt(cells, 0).starts_with('#')) return Status();
    const std::string_view cell = CellAt(cells, header_.time_column);
    const auto [with_point, with_comma] = ReadSpreadsheetNumber(cell);
    Witness& witness = with_point ? point_ : comma_;
    if (with_point.has_value() != with_comma.has_value() && witness.line == 0) {
      witness = {line, std::string(cell)};
    }
    return Status();
  });
}

}  // namespace planreg::importer
