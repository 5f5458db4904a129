// For each bucket, a map of its problems in the colours of their fastest kernels.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "importer/operations/operation.h"
#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

using importer::TimedProblem;

constexpr size_t kMaxWinnerMaps = 6;

struct MapAxis {
  ChartAxis axis;
  std::function<double(const TimedProblem&)> read;
};

// The two dimensions that vary most. Time stands in if only one does.
std::pair<MapAxis, MapAxis> WidestDimensions(const std::vector<TimedProblem>& problems) {
  std::vector<std::pair<double, std::string>> spreads;
  for (const Dimension& dimension : problems[0].problem->Dimensions()) {
    const auto [least, most] = std::ranges::minmax_element(
        problems, {},
        [&](const TimedProblem& timed) { return DimensionOf(timed, dimension.name); });
    // A logarithmic axis has no place for a size of 0 or less.
    if (DimensionOf(*least, dimension.name) <= 0) continue;
    spreads.emplace_back(DimensionOf(*least, dimension.name) / DimensionOf(*most, dimension.name),
                         dimension.name);
  }
  std::sort(spreads.begin(), spreads.end());
  const auto axis = [&](size_t rank) -> MapAxis {
    if (rank >= spreads.size() || (rank > 0 && spreads[rank].first == 1))
      return {{"Time of the winner", true}, &TimedProblem::time_ns};
    const std::string& name = spreads[rank].second;
    return {{"Dimension " + name},
            [name](const TimedProblem& timed) { return DimensionOf(timed, name); }};
  };
  return {axis(0), axis(1)};
}

std::pair<MapAxis, MapAxis> MapAxesOf(const std::vector<TimedProblem>& problems) {
  const importer::OperationTools& tools = importer::ToolsFor(*problems[0].problem);
  if (tools.chart_x == nullptr) return WidestDimensions(problems);
  const auto axis = [](const importer::ShapeMeasure* measure) -> MapAxis {
    return {{std::string(measure->title)},
            [measure](const TimedProblem& timed) { return measure->read(*timed.problem); }};
  };
  return {axis(tools.chart_x), axis(tools.chart_y)};
}

struct Winner {
  std::string_view kernel;
  std::vector<const TimedProblem*> wins;
};

std::vector<Winner> RankWinners(const std::vector<TimedProblem>& problems) {
  std::map<std::string_view, std::vector<const TimedProblem*>> wins;
  for (const TimedProblem& timed : problems) wins[timed.kernel].push_back(&timed);
  std::vector<Winner> winners;
  winners.reserve(wins.size());
  for (auto& [kernel, won] : wins) winners.push_back({kernel, std::move(won)});
  std::stable_sort(winners.begin(), winners.end(),
                   [](const Winner& a, const Winner& b) { return a.wins.size() > b.wins.size(); });
  return winners;
}

// How much longer the runner-up takes, as a geometric mean.
std::string LeadOf(const Winner& winner) {
  double log_sum = 0, contests = 0;
  for (const TimedProblem* timed : winner.wins) {
    if (timed->runner_up_ns == 0) continue;
    log_sum += std::log(timed->runner_up_ns / timed->time_ns);
    ++contests;
  }
  return contests > 0 ? FormatShare(std::expm1(log_sum / contests)) : "–";
}

Html WinnersTable(const importer::BucketOverview& bucket, const std::vector<Winner>& winners,
                  size_t problems) {
  HtmlTable table({"`Kernel", ">Lead", ">Wins", ">Share"});
  const auto share = [&](size_t wins, size_t series) {
    const double part = static_cast<double>(wins) / static_cast<double>(problems);
    return Markup("{}{}", FormatShare(part), ShareBar(part, series));
  };
  size_t other_wins = problems;
  for (size_t i = 0; i < std::min(winners.size(), kSeriesColours); ++i) {
    const Winner& winner = winners[i];
    const importer::KernelView& kernel = bucket.stored->kernels.at(winner.kernel);
    const bool is_pruned = kernel.descriptor.state == schema::State::Inactive;
    table.AddRow(Markup("<span class='keyed' title='Family {}'>{}<span>{}{}</span></span>",
                        kernel.family->record.name, Swatch(i), winner.kernel,
                        is_pruned ? Markup(" <span class='basis'>pruned</span>") : Html()),
                 LeadOf(winner), WithCommas(winner.wins.size()), share(winner.wins.size(), i));
    other_wins -= winner.wins.size();
  }
  if (other_wins > 0) {
    table.AddRow(Markup("{}{}", Swatch(kSeriesColours),
                        Counted(winners.size() - kSeriesColours, "other kernel")),
                 "", WithCommas(other_wins), share(other_wins, kSeriesColours));
  }
  return table.ToHtml();
}

Html WinnerMap(const importer::BucketOverview& bucket, size_t max_dots) {
  std::vector<TimedProblem> problems = bucket.fastest;
  std::erase_if(problems, [](const TimedProblem& timed) { return timed.runner_up_ns == 0; });
  std::string_view basis = "the fastest of the kernels timed on each";
  if (problems.empty() && !bucket.layers.empty()) {
    problems = bucket.layers;
    basis = "the workload's picks, as no two kernels were timed on one problem";
  } else if (problems.empty()) {
    problems = bucket.fastest;
    basis = "only one kernel was timed on each";
  }
  const std::vector<Winner> winners = RankWinners(problems);
  std::map<std::string_view, size_t> ranks;
  for (const Winner& winner : winners) ranks.emplace(winner.kernel, ranks.size());

  const auto [x, y] = MapAxesOf(problems);
  Chart chart{
      .description = "Winners in " + bucket.stored->name, .x = x.axis, .y = y.axis, .height = 340};
  for (const TimedProblem* timed : Thinned(problems, max_dots)) {
    const size_t rank = ranks.at(timed->kernel);
    chart.dots.push_back({x.read(*timed), y.read(*timed), rank,
                          rank < kSeriesColours ? ChartDot::Kind::kLarge : ChartDot::Kind::kSmall,
                          TooltipOf(*timed)});
  }
  std::stable_partition(chart.dots.begin(), chart.dots.end(),
                        [](const ChartDot& dot) { return dot.series >= kSeriesColours; });
  return Markup("<h4>{} <small>{}: {}.{}</small></h4><div class='pair'>{}{}</div>\n",
                bucket.stored->name, Counted(problems.size(), "problem"), basis,
                ThinningNote(chart.dots.size(), problems.size()), DrawChart(chart),
                WinnersTable(bucket, winners, problems.size()));
}

}  // namespace

Html WinnersSection(const DeviceReport& report) {
  constexpr std::string_view kTitle = "Which kernel wins where";
  std::vector<const importer::BucketOverview*> buckets;
  for (const importer::BucketOverview& bucket : report.overview.buckets) {
    if (!bucket.fastest.empty() || !bucket.layers.empty()) buckets.push_back(&bucket);
  }
  if (buckets.empty()) {
    return Section(kTitle, "",
                   Markup("<p class='empty'>No problem was timed. With a <code>--workload</code> "
                          "that the kernels fit, this shows its picks.</p>"));
  }
  std::stable_partition(buckets.begin(), buckets.end(),
                        [](const auto* bucket) { return !bucket->layers.empty(); });
  const size_t shown = std::min(buckets.size(), kMaxWinnerMaps);
  Html maps;
  for (size_t i = 0; i < shown; ++i) maps += WinnerMap(*buckets[i], report.max_dots / shown);
  return Section(
      kTitle, "",
      Markup("{}<p class='note'>A kernel's lead is how much longer the runner-up takes where it "
             "wins, as a geometric mean.{}</p>\n",
             maps,
             shown < buckets.size()
                 ? Markup(" Not drawn: {}.", Counted(buckets.size() - shown, "more bucket"))
                 : Html()));
}

}  // namespace planreg::regtool
