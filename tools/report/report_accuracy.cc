// How the models fare against true times: their predictions, and their worst picks.
#include <algorithm>
#include <cmath>

#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

using importer::JudgedPrediction;

constexpr size_t kWorstPickRows = 10;

Html SourceOfTrueTimes(const DeviceReport& report) {
  if (report.timings.empty()) {
    return Markup(
        "The models were fitted to these very timings, which flatters them. Give "
        "<code>--timings</code> to judge them on others.");
  }
  const size_t seen = report.overview.seen_problems;
  return Markup("The times are from {}. The models were fitted to {} of its {}.", report.timings,
                seen == 0 ? "none" : WithCommas(seen),
                Counted(report.overview.judged_problems, "problem"));
}

// Thinning must not hide the largest misses, so one dot in fifty goes to them.
std::vector<const JudgedPrediction*> PredictionsToDraw(std::vector<const JudgedPrediction*> all,
                                                       size_t limit) {
  if (all.size() <= limit) return all;
  const auto miss = [](const JudgedPrediction* prediction) {
    return std::abs(std::log(prediction->predicted_ns / prediction->measured_ns));
  };
  std::stable_sort(all.begin(), all.end(), [&](auto* a, auto* b) { return miss(a) < miss(b); });
  const std::vector<const JudgedPrediction*> worst(all.end() - limit / 50, all.end());
  all.resize(all.size() - worst.size());
  std::vector<const JudgedPrediction*> drawn;
  for (const JudgedPrediction* const* kept : Thinned(all, limit - worst.size()))
    drawn.push_back(*kept);
  drawn.insert(drawn.end(), worst.begin(), worst.end());
  return drawn;
}

Html ScoreTable(const importer::Score& score) {
  HtmlTable table(
      {"Picks by", ">Geometric mean", ">10th percentile", ">Worst", ">Time-weighted loss"});
  const auto add = [&](std::string_view name, const std::optional<importer::Shares>& shares) {
    if (!shares) return;
    table.AddRow(name, FormatShare(shares->geometric_mean), FormatShare(shares->tenth_percentile),
                 FormatShare(shares->worst), FormatShare(shares->time_weighted_loss));
  };
  add("This registry's models", score.picks);
  add("One fixed order of kernels", score.fixed_order);
  add("The nearest timed shape's winner", score.nearest_shape);
  add("oneDNN's formula, fitted to the same samples", score.onednn_formula);
  return table.ToHtml();
}

Html WorstPicksTable(const importer::Scorecard& card) {
  std::vector<const importer::ScoredPick*> picks;
  for (const importer::ScoredPick& pick : card.picks) {
    if (!pick.kernel.empty() && pick.share() < 1) picks.push_back(&pick);
  }
  if (picks.empty()) return Markup("<p>Every pick was the fastest kernel that was timed.</p>\n");
  std::stable_sort(picks.begin(), picks.end(),
                   [](auto* a, auto* b) { return a->share() < b->share(); });
  picks.resize(std::min(picks.size(), kWorstPickRows));
  HtmlTable table({"`Problem", "`Picked", ">Time", "`Fastest", ">Time", ">Share"});
  for (const importer::ScoredPick* pick : picks) {
    table.AddRow(pick->problem, pick->kernel, FormatDuration(pick->time_ns), pick->best_kernel,
                 FormatDuration(pick->best_time_ns),
                 Markup("{}{}", FormatShare(pick->share()), ShareBar(pick->share(), 1)));
  }
  return table.ToHtml();
}

}  // namespace

Html PredictionsSection(const DeviceReport& report) {
  constexpr std::string_view kTitle = "Predicted against measured";
  const auto all = Gather(report.overview, &importer::BucketOverview::predictions);
  const auto errors = importer::SummariseErrors(all);
  if (!errors) {
    return Section(
        kTitle, "",
        report.timings.empty()
            ? Markup("<p class='empty'>The registry has no timings to compare its models "
                     "with. <code>--timings</code> takes a table of them.</p>")
            : Markup("<p class='empty'>No row of {} has a kernel that this "
                     "device has a model of for that problem.</p>",
                     report.timings));
  }
  Html legend;
  std::vector<size_t> series;
  for (size_t i = 0; i < report.overview.buckets.size(); ++i) {
    const importer::BucketOverview& bucket = report.overview.buckets[i];
    if (bucket.predictions.empty()) continue;
    if (i < kSeriesColours) {
      legend += Markup("<span>{}{}</span>", Swatch(i), bucket.stored->name);
    } else if (series.empty() || series.back() < kSeriesColours) {
      legend += Markup("<span>{}other buckets</span>", Swatch(i));
    }
    series.insert(series.end(), bucket.predictions.size(), i);
  }
  Chart chart{.description = std::string(kTitle),
              .x = {"Measured time", true},
              .y = {"Predicted time", true},
              .has_equal_axes = true,
              .guides = {{.level = 1, .rises = true},
                         {.level = 2, .rises = true, .is_dashed = true},
                         {.level = 0.5, .rises = true, .is_dashed = true}}};
  const auto drawn = PredictionsToDraw(Thinned(all, all.size()), report.max_dots);
  for (const JudgedPrediction* dot : drawn) {
    chart.dots.push_back(
        {dot->measured_ns, dot->predicted_ns, series[dot - all.data()], ChartDot::Kind::kSmall,
         Markup("{}\n{}: measured {}, predicted {} ({:+.1f}%)", dot->problem->ToString(),
                dot->kernel, FormatDuration(dot->measured_ns), FormatDuration(dot->predicted_ns),
                100 * dot->error())});
  }
  return Section(
      kTitle, BasisOfJudgement(report),
      Markup("<div class='legend'>{}</div>{}<p>Over {}, the median error is <b>{}</b>, and nine in "
             "ten are within <b>{}</b>.</p><p class='note'>{} The dashed lines are a factor of two "
             "off.{}{}</p>\n",
             legend, DrawChart(chart), Counted(all.size(), "timing"), FormatShare(errors->median),
             FormatShare(errors->ninetieth_percentile), SourceOfTrueTimes(report),
             ThinningNote(drawn.size(), all.size()),
             drawn.size() < all.size() ? " The largest misses are always drawn." : ""));
}

Html WorstPicksSection(const DeviceReport& report) {
  constexpr std::string_view kTitle = "The worst picks";
  const importer::Score& score = report.overview.scorecard.overall;
  if (!score.picks) {
    return Section(kTitle, "",
                   Markup("<p class='empty'>No problem has times for two kernels that fit it, so "
                          "picks cannot be judged.</p>"));
  }
  Html caveats;
  if (score.untimed_picks > 0) {
    caveats += Markup(" On {} the first pick was not timed, so the next that was is scored.",
                      Counted(score.untimed_picks, "problem"));
  }
  if (score.unscored > 0) {
    caveats += Markup(" Left out, as no kernel that fits was timed: {}.",
                      Counted(score.unscored, "problem"));
  }
  return Section(
      kTitle, BasisOfJudgement(report),
      Markup("<p>A pick's share is the fastest measured time over its own. The models alone chose "
             "here, without pins or measured results, on the {} with times for two kernels or "
             "more.</p>{}{}<p class='note'>{}{}</p>\n",
             Counted(score.problems, "problem"), WorstPicksTable(report.overview.scorecard),
             ScoreTable(score), SourceOfTrueTimes(report), caveats));
}

}  // namespace planreg::regtool
