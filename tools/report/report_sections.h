// The parts of the page that `regtool report` writes. Each is defined in a file named report_*.cc.
#pragma once

#include <string>
#include <string_view>

#include "tools/report/chart.h"
#include "tools/report/overview.h"
#include "tools/report/text.h"

namespace planreg::regtool {

// One device's share of the page.
struct DeviceReport {
  const importer::Overview& overview;
  std::span<const importer::Skipped> skipped;  // What a model or a log has besides its problems.
  std::string_view timings;  // The table of true times; empty if the registry's samples serve.
  size_t max_dots = 0;       // For a chart. It bounds the size of the page.
};

Html WorkloadSections(const DeviceReport& report);
Html SummaryTiles(const DeviceReport& report);
Html BucketsSection(const DeviceReport& report);
Html PredictionsSection(const DeviceReport& report);
Html RooflineSection(const DeviceReport& report);
Html WinnersSection(const DeviceReport& report);
Html TimedProblemsSection(const DeviceReport& report);
Html WorstPicksSection(const DeviceReport& report);

Html ReportStyle();

// What the sections share.

// One of the lists of a device's buckets, joined.
template <typename T>
std::vector<T> Gather(const importer::Overview& overview,
                      std::vector<T> importer::BucketOverview::*list) {
  std::vector<T> all;
  for (const importer::BucketOverview& bucket : overview.buckets)
    all.insert(all.end(), (bucket.*list).begin(), (bucket.*list).end());
  return all;
}

// `basis` says in a word or two where the figures come from, and may be empty.
Html Section(std::string_view title, std::string_view basis, const Html& body);
Html Tile(std::string_view value, std::string_view title, std::string_view detail,
          bool warns = false);
// "in-sample", "held out" or "partly in-sample".
std::string_view BasisOfJudgement(const DeviceReport& report);
Html ShareBar(double share, size_t series);
double DimensionOf(const importer::TimedProblem& timed, std::string_view name);  // 1 if absent.
Html TooltipOf(const importer::TimedProblem& timed);
std::string WithCommas(size_t count);
std::string Counted(size_t count, std::string_view noun);  // "1,024 kernels"
// A sentence if some dots were left out; otherwise nothing.
Html ThinningNote(size_t drawn, size_t all);

}  // namespace planreg::regtool
