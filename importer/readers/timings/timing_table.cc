#include "importer/readers/timings/timing_table.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "importer/readers/text/text_file.h"
#include "importer/readers/timings/kernel_columns.h"
#include "importer/readers/workload.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

class TimingTableReader {
 public:
  TimingTableReader(const TableHeader& header, const TableKeys& keys)
      : header_(header),
        operation_(keys.operation),
        programs_column_(header.Find("programs")),
        numbers_(header),
        kernels_(header, numbers_) {}

  Result<TimingTable> Read() && {
    PLANREG_TRY(ForEachCsvRow(header_.body,
                              [&](TableCells cells, size_t line) { return ReadRow(cells, line); }));
    if (table_.problems.empty()) {
      return internal::Invalid("{}: no row has a positive number as its {}", header_.body.path,
                               header_.names[header_.time_column]);
    }
    PLANREG_TRY(kernels_.Finish(table_));
    table_.decimal_choice = numbers_.choice();
    return std::move(table_);
  }

 private:
  Status ReadRow(TableCells cells, size_t line) {
    if (CellAt(cells, 0).starts_with('#')) return {};
    if (IsHeader(cells)) return CheckRepeatedHeader(cells);
    if (cells.size() > header_.names.size()) {
      return internal::Invalid(
          "the row has {} cells, and the header {}; quote any cell that holds a '{}'", cells.size(),
          header_.names.size(), header_.body.delimiter);
    }
    const std::string_view time = CellAt(cells, header_.time_column);
    PLANREG_ASSIGN(const std::optional<double> number, numbers_.Read(time, line));
    const bool has_failed =
        !number && internal::HasWord("inf +inf infinity +infinity ∞", internal::LowerCase(time));
    TimingTable::Row row = {.time_ns = number.value_or(INFINITY) * header_.ns_per_unit};
    if (!has_failed && SkipUnusable(row.time_ns, line)) return {};
    PLANREG_ASSIGN(row.problem, FindProblem(cells, line));
    PLANREG_ASSIGN(row.kernel, kernels_.ReadRow(cells, line));
    if (!has_failed) {
      PLANREG_ASSIGN(row.programs, ReadPrograms(CellAt(cells, programs_column_), line));
    }
    (has_failed ? table_.failures : table_.rows).push_back(row);
    return {};
  }

  // Joined files repeat their header, perhaps in another order.
  bool IsHeader(TableCells cells) const {
    const std::string_view time = CellAt(cells, header_.time_column);
    if (time.empty() || internal::IsDigit(time[0])) return false;
    const auto is_heading = [&](const std::string& cell) {
      return IsTimeColumn(internal::LowerCase(header_.Spell(cell)));
    };
    return std::any_of(cells.begin(), cells.end(), is_heading);
  }

  Status CheckRepeatedHeader(TableCells cells) const {
    const auto matches = [&](const std::string& cell, const std::string& name) {
      return internal::LowerCase(header_.Spell(cell)) == name;
    };
    if (std::equal(cells.begin(), cells.end(), header_.names.begin(), header_.names.end(), matches))
      return {};
    return internal::Invalid("this header differs from the first one");
  }

  // A registry stores floats, in which a smaller time is zero and a larger one infinite.
  bool SkipUnusable(double time_ns, size_t line) {
    const bool is_finite = time_ns <= std::numeric_limits<float>::max();
    if (is_finite && time_ns >= std::numeric_limits<float>::min()) return false;
    TimingTable::SkippedRows& skipped = !is_finite    ? table_.non_numeric_times
                                        : time_ns < 0 ? table_.negative_times
                                                      : table_.zero_times;
    if (skipped.count++ == 0) skipped.first_place = fmt::format("{}:{}", header_.body.path, line);
    return true;
  }

  // Beside a column of kernels, that name may also be a parameter's, of any value.
  Result<int64_t> ReadPrograms(std::string_view cell, size_t line) {
    if (cell.empty()) return 0;
    const Result<std::optional<double>> read = numbers_.Read(cell, line);
    const double count = read.ok() ? read->value_or(0) : -1;
    if (count >= 0 && count <= 0x1p53 && count == std::floor(count))
      return static_cast<int64_t>(count);
    if (!header_.has_keys) return 0;
    PLANREG_TRY(read.status());
    return internal::Invalid("programs is {}, and must be a whole number", internal::Quoted(cell));
  }

  Result<uint32_t> FindProblem(TableCells cells, size_t line) {
    std::string spelling;
    for (const size_t column : header_.problem_columns) {
      if (CellAt(cells, column).empty())
        return internal::Invalid("the row has no {}", header_.spellings[column]);
      (spelling += CellAt(cells, column)) += '\0';
    }
    if (const auto known = problem_by_text_.find(spelling); known != problem_by_text_.end()) {
      return known->second;
    }
    if (table_.problems.size() == kMaxWorkloadProblems) {
      return internal::Error(StatusCode::kLimitExceeded, "a table may hold {} problems at most",
                             kMaxWorkloadProblems);
    }
    PLANREG_ASSIGN(
        const Problem problem,
        header_.has_keys
            ? ProblemOfKeys(cells, line)
            : Problem::Parse(WithoutFormulaGuard(CellAt(cells, header_.problem_columns[0]))));
    const auto [entry, is_new] =
        problem_by_key_.try_emplace(internal::KeyOf(problem), table_.problems.size());
    if (is_new) table_.problems.push_back(problem);
    return problem_by_text_[std::move(spelling)] = entry->second;
  }

  Result<Problem> ProblemOfKeys(TableCells cells, size_t line) {
    std::vector<std::string> values;
    values.reserve(header_.problem_columns.size());
    std::vector<ProblemKey> keys;
    for (const size_t column : header_.problem_columns) {
      PLANREG_ASSIGN(values.emplace_back(), ReadKey(cells, column, line));
      keys.push_back({.name = header_.spellings[column], .label = values.back()});
    }
    return Problem::FromKeys(operation_, keys, {});
  }

  // As it would be typed in a problem: without a spreadsheet's separators.
  Result<std::string> ReadKey(TableCells cells, size_t column, size_t line) {
    const std::string_view cell = WithoutFormulaGuard(CellAt(cells, column));
    std::string value(cell);
    std::optional<double> number;
    if (!internal::ToInteger(cell)) {
      PLANREG_ASSIGN(number, numbers_.Read(cell, line));
      if (number && internal::ToDouble(cell) != number) value = fmt::format("{}", *number);
    }
    const bool is_size = internal::ToInteger(value).has_value();
    const bool was_size = key_is_size_.try_emplace(column, is_size).first->second;
    const bool is_doubtful =
        is_size != was_size || (!is_size && number && *number == std::floor(*number));
    if (is_doubtful && doubtful_keys_.insert(column).second) {
      table_.warnings.push_back(
          fmt::format("{}:{}: {} is {}, which is a {}; sizes are integers, and any other value "
                      "must match exactly",
                      header_.body.path, line, header_.spellings[column], internal::Quoted(cell),
                      is_size ? "size among labels" : "label"));
    }
    return value;
  }

  const TableHeader& header_;
  const std::string& operation_;
  const size_t programs_column_;
  TableNumbers numbers_;
  KernelColumns kernels_;
  std::unordered_map<std::string, uint32_t> problem_by_text_;
  std::map<internal::Hash128, uint32_t> problem_by_key_;
  std::map<size_t, bool> key_is_size_;  // By column, in its first row.
  std::set<size_t> doubtful_keys_;      // The columns that were warned of.
  TimingTable table_;
};

}  // namespace

Result<TimingTable> ReadTimingTable(const std::string& path, const TableKeys& keys) {
  PLANREG_ASSIGN(const std::string text, ReadTextFile(path));
  PLANREG_ASSIGN(const TableHeader header, FindTableHeader(text, path, keys));
  return TimingTableReader(header, keys).Read();
}

}  // namespace planreg::importer
