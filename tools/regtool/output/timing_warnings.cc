#include "tools/regtool/output/timing_warnings.h"

#include <fmt/core.h>

#include "lib/base/error.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

void WarnOfSkippedRows(const importer::TimingTable& table) {
  const auto warn = [](const importer::TimingTable::SkippedRows& rows, std::string_view kind) {
    if (rows.count == 0) return;
    PrintWarning(fmt::format("skipped {} with a {} time, first at {}", CountOf(rows.count, "row"),
                             kind, rows.first_place));
  };
  warn(table.zero_times, "zero");
  warn(table.negative_times, "negative");
  warn(table.non_numeric_times, "non-numeric");
}

Result<std::vector<importer::TrueTimes>> ReadTrueTimes(const std::string& path) {
  PLANREG_ASSIGN(const importer::TimingTable table, importer::ReadTimingTable(path));
  WarnOfSkippedRows(table);
  return importer::TrueTimesOf(table);
}

}  // namespace planreg::regtool
