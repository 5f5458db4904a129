#include "importer/readers/timings/table_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr size_t kMaxTitleLines = 100;
constexpr size_t kMaxTableColumns = 256;

// Of several, the first counts.
constexpr std::pair<std::string_view, double> kTimeColumns[] = {
    {"time_ns", 1}, {"time_us", 1e3}, {"time_ms", 1e6}};

bool IsLetterOrDigit(char c) {
  return internal::IsLower(internal::LowerCase(c)) || internal::IsDigit(c);
}

// Returns the first of the required columns that is missing, and counts those that are there.
std::string FindColumns(std::span<const std::string> required, TableHeader& header, size_t& found) {
  std::string missing;
  for (const std::string& name : required) {
    found += header.Has(name) ? 1 : 0;
    if (!header.Has(name) && missing.empty()) missing = name;
    if (header.has_keys || name == "problem") header.problem_columns.push_back(header.Find(name));
  }
  for (const auto& [name, ns_per_unit] : kTimeColumns) {
    if (!header.Has(name)) continue;
    ++found;
    header.time_column = header.Find(name);
    header.ns_per_unit = ns_per_unit;
    return missing;
  }
  return missing.empty() ? "time_ns, time_us or time_ms" : missing;
}

Status CheckColumnNames(const TableHeader& header) {
  const std::vector<std::string>& names = header.names;
  if (names.size() > kMaxTableColumns) {
    return internal::Error(StatusCode::kLimitExceeded, "a table may have {} columns at most",
                           kMaxTableColumns);
  }
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (name->empty() || std::find(names.begin(), name, *name) == name) continue;
    return internal::Invalid("the header has the column {} twice; case does not count", *name);
  }
  return {};
}

}  // namespace

std::string_view CellAt(TableCells cells, size_t column) {
  return column < cells.size() ? internal::TrimSpace(cells[column]) : std::string_view();
}

bool IsTimeColumn(std::string_view name) {
  return std::any_of(std::begin(kTimeColumns), std::end(kTimeColumns),
                     [&](const auto& column) { return column.first == name; });
}

std::string TableHeader::Spell(std::string_view heading) const {
  heading = internal::TrimSpace(heading);
  const auto is_in_name = [](char c) { return IsLetterOrDigit(c) || c == '_'; };
  if (has_keys && std::all_of(heading.begin(), heading.end(), is_in_name))
    return std::string(heading);
  std::string name;
  for (; !heading.empty(); heading.remove_prefix(1)) {
    if (heading.starts_with("µs") || heading.starts_with("μs")) {  // The micro sign, and mu.
      name += 'u';
      heading.remove_prefix(1);
    } else if (IsLetterOrDigit(heading[0])) {
      name += heading[0];
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

size_t TableHeader::Find(std::string_view heading) const {
  return std::find(names.begin(), names.end(), internal::LowerCase(Spell(heading))) - names.begin();
}

Result<TableHeader> FindTableHeader(std::string_view text, std::string_view path,
                                    const TableKeys& keys) {
  const bool has_keys = !keys.names.empty();
  const std::vector<std::string> required =
      has_keys ? keys.names : std::vector<std::string>{"problem", "kernel"};
  Status nearest;
  size_t most_found = 0;
  for (size_t line = 1; line <= kMaxTitleLines && !text.empty(); ++line) {
    const std::string_view candidate = TakeLine(text);
    for (const char delimiter : {',', ';', '\t', '|'}) {
      TableHeader header = {.has_keys = has_keys, .body = {text, delimiter, path, line + 1}};
      const Status split = ForEachCsvRow({candidate, delimiter}, [&](TableCells cells, size_t) {
        for (const std::string& cell : cells) {
          header.names.push_back(
              internal::LowerCase(header.spellings.emplace_back(header.Spell(cell))));
        }
        return Status();
      });
      if (!split.ok() || header.names.size() < 2) continue;
      size_t found = 0;
      const std::string missing = FindColumns(required, header, found);
      const std::string place = fmt::format("{}:{}", path, line);
      if (missing.empty()) {
        PLANREG_TRY(internal::At(place, CheckColumnNames(header)));
        return header;
      }
      if (found <= most_found) continue;
      most_found = found;
      nearest = internal::Invalid(
          "{}: the header has no column {}{}", place, missing,
          missing == "problem" && !has_keys
              ? "; for a table with a column for each key, give --operation and --keys"
              : "");
    }
  }
  if (!nearest.ok()) return nearest;
  return internal::Invalid("{}: found no header with the columns {} and time_ns", path,
                           fmt::join(required, ", "));
}

}  // namespace planreg::importer
