// The first thing that `regtool dump` says: which problems a file has answers for.
#include <fmt/format.h>

#include <algorithm>

#include "importer/inspect/coverage.h"
#include "lib/base/error.h"
#include "lib/store/format.h"
#include "tools/regtool/output/conditions.h"
#include "tools/regtool/output/dump_views.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

// Neighbours with one range share it: "ih, iw 1..224".
std::vector<std::string> SizesInWords(const importer::OperationCoverage& operation) {
  std::vector<std::string> items;
  std::string last_range;
  for (const auto& [name, low, high] : operation.sizes) {
    // A built-in operation has many sizes that hardly anyone sets.
    if (!operation.is_custom && low == high && low <= 1) continue;
    const std::string range =
        low == high ? fmt::format(" {}", low) : fmt::format(" {}..{}", low, high);
    if (std::exchange(last_range, range) == range) {
      items.back().insert(items.back().size() - range.size(), ", " + name);
    } else {
      items.push_back(name + range);
    }
  }
  for (const auto& [name, labels] : operation.labels) {
    items.push_back(name + " " +
                    ListOfChoices(std::vector<std::string_view>(labels.begin(), labels.end())));
  }
  return items;
}

void AddWrapped(const std::string& operation, size_t problems,
                const std::vector<std::string>& items, Table* table) {
  constexpr size_t kWidth = 74;
  std::vector<std::string> row = {operation, std::to_string(problems), ""};
  for (const std::string& item : items) {
    if (!row[2].empty()) row[2] += "; ";
    if (!row[2].empty() && row[2].size() + item.size() > kWidth)
      table->AddRow(std::exchange(row, {"", "", ""}));
    row[2] += item;
  }
  table->AddRow(std::move(row));
}

// Directions with the same types share a row.
void AddTypes(std::string name, const importer::OperationCoverage& operation, Table* table) {
  std::vector<std::pair<std::string, const importer::TypeCoverage*>> rows;
  for (const auto& [direction, types] : operation.directions) {
    const std::string_view word = internal::DirectionWord(direction);
    if (!rows.empty() && *rows.back().second == types) {
      rows.back().first += fmt::format(", {}", word);
    } else {
      rows.emplace_back(word, &types);
    }
  }
  // These are only the defaults of an operation that does not use them.
  if (operation.is_custom && rows.size() == 1 && rows[0].first == "forward" &&
      *rows[0].second == importer::TypeCoverage{{"f32"}})
    return;
  for (const auto& [directions, types] : rows) {
    table->AddCells(std::exchange(name, ""), directions,
                    fmt::format("{}", fmt::join(types->timed, ", ")),
                    fmt::format("{}", fmt::join(types->untimed, ", ")));
  }
}

}  // namespace

Status PrintCoverage(const importer::RegistryView& registry, const std::string& device) {
  PLANREG_ASSIGN(const auto operations, importer::FindCoverage(registry, device));
  Table types({"operation", "directions", "timed with", "?also runs with"});
  Table sizes({"operation", ">problems", "sizes"});
  for (const auto& [name, operation] : operations) {
    AddTypes(name, operation, &types);
    AddWrapped(name, operation.problems, SizesInWords(operation), &sizes);
  }
  Table untimed({"bucket", ">kernels", ">active"});
  for (const importer::BucketView& bucket : registry.buckets) {
    importer::Census census;
    census.Add(bucket);
    if (bucket.device == device && census.samples == 0 && census.kernels > 0)
      untimed.AddCells(internal::Describe(bucket.requirements), census.kernels,
                       census.In(schema::State::Active));
  }
  types.PrintUnder("Operations and types on " + device);
  sizes.PrintUnder("Sizes that were timed on " + device);
  untimed.PrintUnder("Without timings on " + device);
  return {};
}

}  // namespace planreg::regtool
