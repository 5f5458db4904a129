#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/readers/text/csv.h"
#include "importer/readers/timings/timing_table.h"

namespace planreg::importer {

using TableCells = std::span<const std::string>;

// Trimmed, and empty past the row's end.
std::string_view CellAt(TableCells cells, size_t column);

struct TableHeader {
  bool has_keys = false;               // In place of the columns problem and kernel.
  std::vector<std::string> spellings;  // "Time (ns)" is Time_ns.
  std::vector<std::string> names;      // The same in lower case.
  std::vector<size_t> problem_columns;
  size_t time_column = 0;
  double ns_per_unit = 1;
  CsvText body;

  // The number of columns if there is none such.
  size_t Find(std::string_view heading) const;
  bool Has(std::string_view heading) const { return Find(heading) < names.size(); }
  std::string Spell(std::string_view heading) const;
};

bool IsTimeColumn(std::string_view name);

// The header is the first line with the required names, and shows which delimiter is in use.
Result<TableHeader> FindTableHeader(std::string_view text, std::string_view path,
                                    const TableKeys& keys);

}  // namespace planreg::importer
