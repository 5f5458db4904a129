#include "importer/readers/timings/timing_table.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_map>

#include "importer/readers/text/csv.h"
#include "importer/readers/text/spreadsheet_number.h"
#include "importer/readers/text/text_file.h"
#include "importer/readers/workload.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using internal::HasWord;
using internal::Invalid;
using internal::Quoted;
using internal::TrimSpace;
using TableCells = std::span<const std::string>;

constexpr std::array<std::string_view, 3> kRequiredColumns = {"problem", "kernel", "time_ns"};
constexpr std::string_view kTiledColumns = "tile_m tile_n tile_k split_k threads regs local_bytes";
constexpr std::string_view kTextColumns = "reqs payload";
constexpr std::string_view kWordsForMissing = "- na n/a #n/a nan null none";
constexpr size_t kMaxTitleLines = 100;
constexpr size_t kMaxTableColumns = 256;

// "Time (ns)" is time_ns.
std::string ColumnName(std::string_view heading) {
  std::string name;
  for (const char c : internal::LowerCase(heading)) {
    if (internal::IsLower(c) || internal::IsDigit(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string_view CellAt(TableCells cells, size_t column) {
  return column < cells.size() ? TrimSpace(cells[column]) : std::string_view();
}

struct TableHeader {
  std::vector<std::string> names;
  CsvText body;

  size_t Find(std::string_view name) const {
    return std::find(names.begin(), names.end(), name) - names.begin();
  }
  bool Has(std::string_view name) const { return Find(name) < names.size(); }
};

Status CheckHeader(const TableHeader& header) {
  for (const std::string_view name : kRequiredColumns) {
    if (!header.Has(name)) return Invalid("the header has no column {}", name);
  }
  if (header.names.size() > kMaxTableColumns) {
    return internal::Error(StatusCode::kLimitExceeded, "a table may have {} columns at most",
                           kMaxTableColumns);
  }
  for (size_t i = 0; i < header.names.size(); ++i) {
    if (!header.names[i].empty() && header.Find(header.names[i]) != i) {
      return Invalid("the header has the column {} twice", header.names[i]);
    }
  }
  return {};
}

// The header is the first line with the required names, and shows which delimiter is in use.
Result<TableHeader> FindHeader(std::string_view text, std::string_view path) {
  Status nearest;
  for (size_t line = 1; line <= kMaxTitleLines && !text.empty(); ++line) {
    const std::string_view candidate = TakeLine(text);
    for (const char delimiter : {',', ';', '\t', '|'}) {
      TableHeader header = {{}, {text, delimiter, path, line + 1}};
      const Status split = ForEachCsvRow({candidate, delimiter}, [&](TableCells cells, size_t) {
        for (const std::string& cell : cells) header.names.push_back(ColumnName(cell));
        return Status();
      });
      const auto found = std::count_if(kRequiredColumns.begin(), kRequiredColumns.end(),
                                       [&](std::string_view name) { return header.Has(name); });
      if (!split.ok() || found == 0 || header.names.size() < 2) continue;
      const Status status = internal::At(fmt::format("{}:{}", path, line), CheckHeader(header));
      if (status.ok()) return header;
      if (found == std::ssize(kRequiredColumns)) return status;
      if (nearest.ok()) nearest = status;
    }
  }
  if (!nearest.ok()) return nearest;
  return Invalid("{}: found no header with the columns problem, kernel and time_ns", path);
}

class TimingTableReader {
 public:
  explicit TimingTableReader(const TableHeader& header)
      : header_(header),
        problem_column_(header.Find("problem")),
        kernel_column_(header.Find("kernel")),
        time_column_(header.Find("time_ns")) {
    for (size_t i = 0; i < header.names.size(); ++i) {
      if (i != problem_column_ && i != kernel_column_ && i != time_column_) {
        const std::string& name = header.names[i];
        extras_.push_back({i, name, HasWord(kTiledColumns, name), HasWord(kTextColumns, name)});
      }
    }
  }

  Result<TimingTable> Read() && {
    PLANREG_TRY(ForEachCsvRow(header_.body,
                              [&](TableCells cells, size_t line) { return ReadRow(cells, line); }));
    if (table_.rows.empty()) {
      return Invalid("{}: no row has a positive number as its time_ns", header_.body.path);
    }
    for (const ExtraColumn& column : extras_) StoreColumn(column);
    return std::move(table_);
  }

 private:
  struct KernelCell {
    std::string text;
    std::optional<double> number;
    size_t line = 0;  // 0 until a row gives a value.
  };
  struct ExtraColumn {
    size_t index = 0;
    std::string name;
    bool is_tiled = false;
    bool is_text = false;
    bool is_ignored = false;
    std::vector<KernelCell> cells;  // By kernel.
  };

  Status ReadRow(TableCells cells, size_t line) {
    const std::string_view problem_text = WithoutFormulaGuard(CellAt(cells, problem_column_));
    const std::string_view kernel_name = WithoutFormulaGuard(CellAt(cells, kernel_column_));
    if (CellAt(cells, 0).starts_with('#')) return {};
    // Joined files repeat their header.
    if (problem_text.size() < 12 && ColumnName(problem_text) == "problem") {
      const bool is_same =
          std::equal(cells.begin(), cells.end(), header_.names.begin(), header_.names.end(),
                     [](const std::string& cell, const std::string& name) {
                       return ColumnName(cell) == name;
                     });
      return is_same ? Status() : Invalid("this header differs from the first one");
    }
    if (cells.size() > header_.names.size()) {
      return Invalid("the row has {} cells, and the header {}; quote any cell that holds a '{}'",
                     cells.size(), header_.names.size(), header_.body.delimiter);
    }

    PLANREG_ASSIGN(const std::optional<double> time_ns, ReadNumber(CellAt(cells, time_column_)));
    // A registry stores floats, in which a smaller time is zero and a larger one infinite.
    const bool is_finite = time_ns && *time_ns <= std::numeric_limits<float>::max();
    if (!is_finite || *time_ns < std::numeric_limits<float>::min()) {
      TimingTable::SkippedRows& skipped = !is_finite     ? table_.non_numeric_times
                                          : *time_ns < 0 ? table_.negative_times
                                                         : table_.zero_times;
      if (skipped.count++ == 0) skipped.first_place = fmt::format("{}:{}", header_.body.path, line);
      return {};
    }
    if (problem_text.empty() || kernel_name.empty()) {
      return Invalid("the row has no {}", problem_text.empty() ? "problem" : "kernel");
    }
    PLANREG_ASSIGN(const uint32_t problem, FindProblem(problem_text));
    const uint32_t kernel = FindKernel(kernel_name);
    for (ExtraColumn& column : extras_) PLANREG_TRY(ReadExtraCell(cells, line, kernel, column));
    table_.rows.push_back({problem, kernel, *time_ns});
    return {};
  }

  Result<uint32_t> FindProblem(std::string_view text) {
    std::string spelling(text);
    if (const auto known = problem_by_text_.find(spelling); known != problem_by_text_.end()) {
      return known->second;
    }
    if (table_.problems.size() == kMaxWorkloadProblems) {
      return internal::Error(StatusCode::kLimitExceeded, "a table may hold {} problems at most",
                             kMaxWorkloadProblems);
    }
    PLANREG_ASSIGN(const Problem problem, Problem::Parse(text));
    const auto [entry, is_new] =
        problem_by_key_.try_emplace(internal::KeyOf(problem), table_.problems.size());
    if (is_new) table_.problems.push_back(problem);
    return problem_by_text_[std::move(spelling)] = entry->second;
  }

  uint32_t FindKernel(std::string_view name) {
    const auto [entry, is_new] =
        kernel_by_name_.try_emplace(std::string(name), table_.kernels.size());
    if (is_new) {
      table_.kernels.push_back({entry->first});
      for (ExtraColumn& column : extras_) column.cells.emplace_back();
    }
    return entry->second;
  }

  Status ReadExtraCell(TableCells cells, size_t line, uint32_t kernel, ExtraColumn& column) {
    const std::string_view text = CellAt(cells, column.index);
    KernelCell& first = column.cells[kernel];
    if (column.is_ignored || text.empty() || text == first.text) return {};
    if (column.name.empty()) {
      column.is_ignored = true;
      return {};
    }

    std::optional<double> number;
    if (!column.is_text) {
      if (HasWord(kWordsForMissing, internal::LowerCase(text))) return {};
      const Result<std::optional<double>> read = ReadNumber(text);
      if (read.ok()) number = *read;  // In a column that no model needs, doubt makes it text.
      if (column.is_tiled && !read.ok()) return read.status();
      if (column.is_tiled && (number.value_or(-1) < 0 || *number != std::floor(*number))) {
        return Invalid("{} is {}, and must be a whole number", column.name, Quoted(text));
      }
    }
    if (first.line == 0) {
      first = {std::string(text), number, line};
    } else if (!number || number != first.number) {
      if (column.is_tiled || column.is_text) {
        return Invalid("{} of the kernel {} is {} here, but {} on line {}", column.name,
                       Quoted(table_.kernels[kernel].name), Quoted(text), Quoted(first.text),
                       first.line);
      }
      column.is_ignored = true;
    }
    return {};
  }

  void StoreColumn(const ExtraColumn& column) {
    if (column.is_ignored) {
      table_.ignored_columns.push_back(
          column.name.empty() ? fmt::format("column {}", column.index + 1) : column.name);
      return;
    }
    size_t filled = 0;
    size_t numbers = 0;
    for (const KernelCell& cell : column.cells) {
      filled += cell.line != 0;
      numbers += cell.number.has_value();
    }
    const bool is_parameter = numbers > 0 && numbers == filled;
    if (is_parameter) table_.parameter_names.push_back(column.name);
    for (size_t i = 0; i < table_.kernels.size(); ++i) {
      TimingTable::Kernel& kernel = table_.kernels[i];
      const KernelCell& cell = column.cells[i];
      if (is_parameter) {
        kernel.parameters.push_back(cell.number);
      } else if (column.is_text) {
        (column.name == "reqs" ? kernel.reqs : kernel.payload) = cell.text;
      } else if (cell.line != 0) {
        kernel.notes.emplace_back(column.name, cell.text);
      }
    }
  }

  // Nothing if the cell is not a number.
  Result<std::optional<double>> ReadNumber(std::string_view cell) {
    const NumberReadings readings = ReadSpreadsheetNumber(cell);
    if (!readings.is_ambiguous())
      return readings.with_point ? readings.with_point : readings.with_comma;
    if (!marks_) marks_ = FindDecimalMarks();
    if (marks_->point != marks_->comma)
      return marks_->point ? readings.with_point : readings.with_comma;
    // Semicolons are the habit of places that write 4760 as 4.760.
    const bool has_point = cell.find('.') != std::string_view::npos;
    if (has_point && !marks_->comma && header_.body.delimiter != ';') return readings.with_point;
    return Invalid(
        "{} may mean {} or {}; write numbers without thousands separators, and "
        "fractions with other than three decimals",
        Quoted(cell), *readings.with_point, *readings.with_comma);
  }

  struct DecimalMarks {
    bool point = false;
    bool comma = false;
  };

  // The marks of those times that can be read in one way only.
  DecimalMarks FindDecimalMarks() const {
    DecimalMarks marks;
    // A failure here will come up again, in its turn.
    std::ignore = ForEachCsvRow(header_.body, [&](TableCells cells, size_t) {
      const auto [with_point, with_comma] = ReadSpreadsheetNumber(CellAt(cells, time_column_));
      marks.point = marks.point || (with_point && !with_comma);
      marks.comma = marks.comma || (with_comma && !with_point);
      return Status();
    });
    return marks;
  }

  const TableHeader& header_;
  const size_t problem_column_;
  const size_t kernel_column_;
  const size_t time_column_;
  std::vector<ExtraColumn> extras_;
  std::optional<DecimalMarks> marks_;
  std::unordered_map<std::string, uint32_t> problem_by_text_;
  std::map<internal::Hash128, uint32_t> problem_by_key_;
  std::unordered_map<std::string, uint32_t> kernel_by_name_;
  TimingTable table_;
};

}  // namespace

Result<TimingTable> ReadTimingTable(const std::string& path) {
  PLANREG_ASSIGN(const std::string text, ReadTextFile(path));
  PLANREG_ASSIGN(const TableHeader header, FindHeader(text, path));
  return TimingTableReader(header).Read();
}

}  // namespace planreg::importer
