#include "importer/readers/text/csv.h"

#include <csv.h>

#include <memory>
#include <vector>

#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// libcsv's callbacks only collect: they are called from C, where nothing may throw.
struct CsvRow {
  std::vector<std::string> cells;  // Reused from row to row.
  size_t size = 0;
  bool is_complete = true;
};

void OnCsvCell(void* text, size_t size, void* state) noexcept {
  CsvRow& row = *static_cast<CsvRow*>(state);
  if (row.size == row.cells.size()) row.cells.emplace_back();
  row.cells[row.size++] = std::string_view(static_cast<const char*>(text), size);
}

void OnCsvRowEnd(int /*terminator*/, void* state) noexcept {
  static_cast<CsvRow*>(state)->is_complete = true;
}

// Apostrophes before the sign count as a part of it, so that guarding can be undone.
bool LooksLikeFormula(std::string_view text) {
  const size_t first = text.find_first_not_of("' \t\r\n");
  return first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
}

}  // namespace

std::string ToCsvTextCell(std::string_view text) {
  const std::string guarded = fmt::format("{}{}", LooksLikeFormula(text) ? "'" : "", text);
  std::string cell(2 * guarded.size() + 2, '\0');
  cell.resize(csv_write(cell.data(), cell.size(), guarded.data(), guarded.size()));
  return cell;
}

std::string_view WithoutFormulaGuard(std::string_view cell) {
  return cell.substr(cell.starts_with('\'') && LooksLikeFormula(cell) ? 1 : 0);
}

Status ForEachCsvRow(const CsvText& input, const CsvRowHandler& handle) {
  csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, input.delimiter);
  csv_set_blk_size(&parser, size_t{1} << 16);
  if (input.delimiter == '\t') {
    csv_set_space_func(&parser, [](unsigned char c) -> int { return c == ' '; });
  }

  CsvRow row;
  size_t row_line = input.first_line;
  const auto here = [&](const Status& status) {
    return internal::At(fmt::format("{}:{}", input.path, row_line), status);
  };
  std::string_view rest = input.text;
  for (size_t line = input.first_line; !rest.empty(); ++line) {
    if (row.is_complete) {
      row_line = line;
      row.size = 0;
      row.is_complete = false;
    }
    // One line at a time, because libcsv does not count them.
    for (const std::string_view part : {TakeLine(rest), std::string_view("\n")}) {
      if (csv_parse(&parser, part.data(), part.size(), OnCsvCell, OnCsvRowEnd, &row) <
          part.size()) {
        return here(Status(StatusCode::kOutOfMemory, csv_strerror(csv_error(&parser))));
      }
    }
    if (!row.is_complete) continue;
    while (row.size > 0 && internal::TrimSpace(row.cells[row.size - 1]).empty()) --row.size;
    if (row.size == 0) continue;
    if (const Status status = handle({row.cells.data(), row.size}, row_line); !status.ok()) {
      return here(status);
    }
  }
  return row.is_complete ? Status() : here(internal::Invalid("a quote is never closed"));
}

}  // namespace planreg::importer
