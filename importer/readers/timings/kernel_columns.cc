#include "importer/readers/timings/kernel_columns.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kTiledColumns = "tile_m tile_n tile_k split_k threads regs local_bytes";
constexpr std::string_view kWordsForMissing = "- na n/a #n/a nan null none";

// The same for values that match, such as 16 and 16.0.
std::string MatchingText(const OwnedParameterValue& value) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

// A number is an integer if it has no fraction and no exponent, though it may have separators.
OwnedParameterValue TypedNumber(std::string_view text, double number) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return c == ',' || c == '.' || c == '\'' || c == ' '; });
  const std::optional<int64_t> integer = internal::ToInteger(digits);
  const bool is_integer =
      integer && static_cast<double>(*integer) == number && (number != 0 || digits == text);
  return is_integer ? OwnedParameterValue(*integer) : number;
}

std::optional<bool> YesOrNo(std::string_view text) {
  const std::string word = internal::LowerCase(text);
  if (internal::HasWord("1 1.0 true yes", word)) return true;
  if (internal::HasWord("0 0.0 false no", word)) return false;
  return std::nullopt;
}

Status SetKernelProperty(const std::string& column, const std::string& text,
                         ExternalKernel& kernel) {
  if (column == "reqs") {
    kernel.reqs = {text};
  } else if (column == "payload") {
    kernel.payload = text;
  } else if (column == "workspace_bytes") {
    kernel.workspace_bytes = text;
  } else if (const std::optional<bool> answer = YesOrNo(text)) {
    (column == "deterministic" ? kernel.deterministic : kernel.any_traits) = *answer;
  } else {
    return internal::Invalid("{} is {}, and must be yes or no", column, internal::Quoted(text));
  }
  return {};
}

}  // namespace

KernelColumns::KernelColumns(const TableHeader& header, TableNumbers& numbers)
    : header_(header), numbers_(numbers), name_column_(header.Find("kernel")) {
  for (size_t i = 0; i < header.names.size(); ++i) {
    const std::string& name = header.names[i];
    const bool is_read_elsewhere =
        i == header.time_column || (header.has_keys ? name == "programs" : i == name_column_);
    if (is_read_elsewhere ||
        std::count(header.problem_columns.begin(), header.problem_columns.end(), i) > 0) {
      continue;
    }
    columns_.push_back(
        {.index = i,
         .name = name,
         .is_tiled = internal::HasWord(kTiledColumns, name),
         .is_property = internal::HasWord("reqs payload workspace_bytes", name) ||
                        (!header.has_keys && internal::HasWord("deterministic any_traits", name)),
         // pandas reads its own index back under the second name.
         .is_ignored = header.has_keys && (IsTimeColumn(name) || name == "unnamed_0")});
  }
  if (!header.has_keys) return;
  std::stable_sort(columns_.begin(), columns_.end(), [](const Column& a, const Column& b) {
    return std::pair(a.name != "kernel", a.name) < std::pair(b.name != "kernel", b.name);
  });
}

Result<KernelColumns::Cell> KernelColumns::ReadCell(const Column& column, TableCells cells,
                                                    size_t line) {
  const std::string_view text = CellAt(cells, column.index);
  Cell cell = {std::string(text), std::nullopt, line};
  const std::string word = internal::LowerCase(text);
  if (internal::HasWord("reqs payload", column.name)) return Cell{cell.text, cell.text, line};
  if (text.empty() || internal::HasWord(kWordsForMissing, word)) return cell;

  const bool is_list = header_.has_keys && text.find(',') != std::string_view::npos &&
                       !column.is_tiled && text.size() - text.rfind(',') != 4 &&
                       !numbers_.MayHaveDecimalCommas();
  const Result<std::optional<double>> read = numbers_.Read(text, line);
  // Beside a column of kernels, one that no model needs may be anything, so doubt makes it text.
  if (column.is_tiled || header_.has_keys) PLANREG_TRY(read.status());
  const std::optional<double> number = read.ok() && !is_list ? *read : std::nullopt;
  if (column.is_tiled) {
    if (number.value_or(-1) < 0 || *number != std::floor(*number) || *number > 0x1p53) {
      return internal::Invalid("{} is {}, and must be a whole number", column.name,
                               internal::Quoted(text));
    }
    cell.value = static_cast<int64_t>(*number);
  } else if (number) {
    cell.value = TypedNumber(text, *number);
  } else if (word == "true" || word == "false") {
    cell.value = word == "true";
  } else {
    cell.value = std::string(WithoutFormulaGuard(text));
  }
  return cell;
}

// The order of the columns does not change the name.
Result<std::string> KernelColumns::NameKernel(TableCells cells, size_t line) {
  if (!header_.has_keys) return std::string(WithoutFormulaGuard(CellAt(cells, name_column_)));
  std::string name;
  for (const Column& column : columns_) {
    if (column.is_property || column.is_ignored || column.name.empty()) continue;
    PLANREG_ASSIGN(const Cell cell, ReadCell(column, cells, line));
    if (!cell.value) continue;
    name += fmt::format("{}{}{}", name.empty() ? "" : ",",
                        column.name == "kernel" ? "" : header_.spellings[column.index] + '=',
                        MatchingText(*cell.value));
  }
  return name.empty() ? "default" : name;
}

Result<uint32_t> KernelColumns::ReadRow(TableCells cells, size_t line) {
  PLANREG_ASSIGN(std::string name, NameKernel(cells, line));
  if (name.empty()) return internal::Invalid("the row has no kernel");
  const auto [entry, is_new] = kernel_by_name_.try_emplace(std::move(name), names_.size());
  if (is_new) names_.push_back(entry->first);
  for (Column& column : columns_) {
    column.cells.resize(names_.size());
    PLANREG_TRY(CheckCell(column, entry->second, cells, line));
  }
  return entry->second;
}

// All rows of a kernel must agree.
Status KernelColumns::CheckCell(Column& column, uint32_t kernel, TableCells cells, size_t line) {
  Cell& first = column.cells[kernel];
  const std::string_view text = CellAt(cells, column.index);
  if (column.is_ignored || text.empty() || text == first.text) return {};
  if (column.name.empty()) {
    column.is_ignored = true;
    return {};
  }
  PLANREG_ASSIGN(Cell cell, ReadCell(column, cells, line));
  if (!first.value) {
    first = std::move(cell);
  } else if (cell.value && MatchingText(*cell.value) != MatchingText(*first.value)) {
    // Passing over a property would make the registry promise what is not so.
    if (column.is_tiled || column.is_property) {
      return internal::Invalid("{} of the kernel {} is {} here, but {} on line {}{}", column.name,
                               internal::Quoted(names_[kernel]), internal::Quoted(text),
                               internal::Quoted(first.text), first.line,
                               column.name == "workspace_bytes" ? "; it may be an expression" : "");
    }
    column.is_ignored = true;
  }
  return {};
}

Status KernelColumns::StoreColumn(const Column& column, TimingTable& table) const {
  const std::string& spelling = header_.spellings[column.index];
  if (column.is_ignored) {
    if (column.name == "programs") return {};
    table.warnings.push_back(
        fmt::format("{}: ignored {}, which is not one value for each kernel", header_.body.path,
                    column.name.empty() ? fmt::format("column {}", column.index + 1) : spelling));
    return {};
  }
  // Among other words, "none" is a value like them.
  const bool has_words =
      std::any_of(column.cells.begin(), column.cells.end(), [](const Cell& cell) {
        return cell.value && std::holds_alternative<std::string>(*cell.value);
      });
  for (size_t i = 0; i < names_.size(); ++i) {
    const Cell& cell = column.cells[i];
    ExternalKernel& kernel = table.kernels[i];
    if (column.is_property) {
      if (!cell.value) continue;
      PLANREG_TRY(internal::At(fmt::format("{}:{}", header_.body.path, cell.line),
                               SetKernelProperty(column.name, MatchingText(*cell.value), kernel)));
    } else if (cell.value || (has_words && cell.line != 0)) {
      kernel.typed_parameters.emplace_back(spelling, cell.value.value_or(cell.text));
      if (column.name == "deterministic") kernel.deterministic = YesOrNo(cell.text).value_or(true);
    }
  }
  if (!column.is_property) WarnOfValues(column, table);
  return {};
}

// Values come back as they were written, so these may only be pointed out.
void KernelColumns::WarnOfValues(const Column& column, TimingTable& table) const {
  const auto warn = [&](const Cell& cell, std::string_view doubt) {
    table.warnings.push_back(fmt::format("{}:{}: {} is {}, {}", header_.body.path, cell.line,
                                         header_.spellings[column.index],
                                         internal::Quoted(cell.text), doubt));
  };
  std::set<std::string_view> texts;
  const Cell* word = nullptr;
  const Cell* whole_float = nullptr;
  bool has_number = false;
  bool has_fraction = false;
  for (const Cell& cell : column.cells) {
    if (!cell.value) continue;
    texts.insert(cell.text);
    // A number with a unit after it counts as both, and so does one with a doubtful decimal comma.
    const size_t end = cell.text.find_first_of(header_.body.delimiter == ',' ? " " : " ,");
    has_number = has_number || internal::ToDouble(cell.text.substr(0, end)).has_value();
    if (word == nullptr && std::holds_alternative<std::string>(*cell.value)) word = &cell;
    if (const auto* number = std::get_if<double>(&*cell.value)) {
      has_fraction = has_fraction || *number != std::floor(*number);
      if (whole_float == nullptr) whole_float = &cell;
    }
  }
  if (word != nullptr && has_number) warn(*word, "which is kept as text, and not as a number");
  if (whole_float != nullptr && !has_fraction)
    warn(*whole_float, "which comes back as a float, and not as an integer");
  constexpr size_t kFewestRowsToTell = 16;
  if (header_.has_keys && table.problems.size() > 1 && table.rows.size() >= kFewestRowsToTell &&
      4 * texts.size() > 3 * table.rows.size()) {
    warn(column.cells[0],
         "and has another value in nearly every row. Each makes a kernel; if it is no parameter, "
         "add it to --keys or delete it");
  }
}

Status KernelColumns::Finish(TimingTable& table) const {
  for (const std::string& name : names_) table.kernels.push_back({.name = name});
  for (const Column& column : columns_) PLANREG_TRY(StoreColumn(column, table));
  return {};
}

}  // namespace planreg::importer
