#include "tools/regtool/output/timing_warnings.h"

#include <fmt/format.h>

#include <set>

#include "importer/tuner/device/devices.h"
#include "lib/problem/words.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

void SayDecimalChoice(const importer::DecimalChoice& choice, const std::string& path) {
  const std::string evidence =
      choice.deciding_line == 0
          ? "no time in the table has a decimal comma"
          : fmt::format("{} on line {} shows a decimal {}", internal::Quoted(choice.deciding_cell),
                        choice.deciding_line, choice.mark == ',' ? "comma" : "point");
  const std::string text =
      fmt::format("{}:{}: {} is read as {}, and the like in the same way, since {}", path,
                  choice.line, internal::Quoted(choice.cell), choice.number, evidence);
  internal::ToDouble(choice.cell) == choice.number ? PrintMessage(text) : PrintWarning(text);
}

void WarnOfDiscarded(const importer::RegistryView& stored, const std::string& path,
                     const std::string& device) {
  importer::Census census;
  std::set<std::string_view> operations;
  for (const importer::BucketView& bucket : stored.buckets) {
    if (bucket.device != device) continue;
    census.Add(bucket);
    operations.insert(std::string_view(bucket.name).substr(0, bucket.name.find_first_of(" (")));
  }
  if (operations.empty()) return;
  PrintWarning(fmt::format("--fresh discards what {} has for '{}': {}, {} and {}, of {}", path,
                           device, CountOf(census.kernels, "kernel"),
                           CountOf(census.samples, "timing"), CountOf(census.pins, "pin"),
                           fmt::join(operations, ", ")));
}

}  // namespace

void WarnOfTable(const importer::TimingTable& table, const std::string& path) {
  const auto warn = [](const importer::TimingTable::SkippedRows& rows, std::string_view kind) {
    if (rows.count == 0) return;
    PrintWarning(fmt::format("skipped {} with a {} time, first at {}", CountOf(rows.count, "row"),
                             kind, rows.first_place));
  };
  warn(table.zero_times, "zero");
  warn(table.negative_times, "negative");
  warn(table.non_numeric_times, "non-numeric");
  for (const std::string& warning : table.warnings) PrintWarning(warning);
  if (table.decimal_choice) SayDecimalChoice(*table.decimal_choice, path);
}

void WarnIfOnlyWinners(const importer::TimingTable& table, const std::string& path) {
  std::set<std::pair<uint32_t, uint32_t>> pairs;
  for (const auto* rows : {&table.rows, &table.failures}) {
    for (const importer::TimingTable::Row& row : *rows) pairs.emplace(row.problem, row.kernel);
  }
  if (table.kernels.size() < 2 || pairs.size() > table.problems.size()) return;
  PrintWarning(fmt::format(
      "{}: no problem has more than one kernel. If these are only the winners, picks for new "
      "shapes will be poor; add the losers' times",
      path));
}

void WarnOfOutput(const std::string& path, const std::string& device, bool starts_afresh) {
  const Result<importer::RegistryView> stored = importer::RegistryView::Open(path);
  if (!stored.ok()) {
    if (starts_afresh && stored.status().code() == StatusCode::kDamaged) {
      PrintWarning(fmt::format("--fresh discards all of {}, which is damaged", path));
    }
  } else if (stored->FindDevice(device) != nullptr) {
    if (starts_afresh) WarnOfDiscarded(*stored, path, device);
  } else {
    for (const DeviceInfo& other : stored->devices) {
      if (importer::MatchDeviceName({other.name}, device).ok() ||
          importer::MatchDeviceName({device}, other.name).ok()) {
        PrintWarning(fmt::format(
            "'{}' becomes a new device in {}, beside '{}'; to add to that one, give its exact name",
            device, path, other.name));
      }
    }
  }
}

}  // namespace planreg::regtool
