#include "importer/tuner/scoring/true_times.h"

#include <fmt/core.h>

#include <algorithm>

#include "importer/readers/text/csv.h"

namespace planreg::importer {

std::vector<TrueTimes> TrueTimesOf(const TimingTable& table) {
  std::vector<TrueTimes> truths;
  truths.reserve(table.problems.size());
  for (const Problem& problem : table.problems) truths.push_back({problem});
  for (const TimingTable::Row& row : table.rows) {
    auto& times_ns = truths[row.problem].times_ns;
    double& kept = times_ns.try_emplace(table.kernels[row.kernel].name, row.time_ns).first->second;
    kept = std::min(kept, row.time_ns);
  }
  for (const TimingTable::Row& row : table.failures) {
    truths[row.problem].failed.insert(table.kernels[row.kernel].name);
  }
  std::erase_if(truths, [](const TrueTimes& truth) { return truth.times_ns.empty(); });
  return truths;
}

std::string ToTimingTable(std::span<const TrueTimes> truths) {
  std::string table = "problem,kernel,time_ns\n";
  for (const TrueTimes& truth : truths) {
    const std::string problem = ToCsvTextCell(truth.problem.ToString());
    for (const auto& [kernel, time_ns] : truth.times_ns)
      table += fmt::format("{},{},{:.0f}\n", problem, ToCsvTextCell(kernel), time_ns);
  }
  return table;
}

}  // namespace planreg::importer
