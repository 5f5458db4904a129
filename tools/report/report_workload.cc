// The start of the page: a workload's time, what that leaves out, and the layers it goes to.
#include <algorithm>

#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

using importer::TimedProblem;

constexpr size_t kLayerRows = 12;
constexpr size_t kFoldedLayerRows = 200;
constexpr size_t kSkippedRows = 20;

Html LayerCell(std::string_view name, const Problem& problem) {
  return Markup("{}{}", name.empty() ? Html() : Markup("<b>{}</b>", name), problem.ToString());
}

Html KernelCell(const TimedProblem& layer) {
  if (layer.fallback_cause.empty()) return Markup("{}", layer.kernel);
  return Markup("{} <span class='basis warning'>slow fallback</span><br><small>{}</small>",
                layer.kernel, layer.fallback_cause);
}

double TotalNs(std::span<const TimedProblem> layers) {
  double total_ns = 0;
  for (const TimedProblem& layer : layers) total_ns += layer.total_ns();
  return total_ns;
}

// The first `rows` of the layers, and then the others in one.
Html CostTable(std::span<const TimedProblem> layers, size_t rows, double total_ns) {
  const std::span<const TimedProblem> others = layers.subspan(std::min(rows, layers.size()));
  const double longest_bar_ns = std::max(layers[0].total_ns(), TotalNs(others));
  const auto share = [&](double time_ns, size_t series) {
    return Markup("{}{}", FormatShare(time_ns / total_ns),
                  ShareBar(time_ns / longest_bar_ns, series));
  };
  HtmlTable table({"`Layer", "`Kernel", "Source", ">Count", ">Each", ">Total", ">Share"});
  for (const TimedProblem& layer : layers.first(layers.size() - others.size())) {
    table.AddRow(LayerCell(layer.name, *layer.problem), KernelCell(layer), ToString(layer.source),
                 WithCommas(layer.count), FormatDuration(layer.time_ns),
                 FormatDuration(layer.total_ns()), share(layer.total_ns(), 0));
  }
  if (!others.empty()) {
    table.AddRow(Counted(others.size(), "other problem"), "", "", "", "",
                 FormatDuration(TotalNs(others)), share(TotalNs(others), kSeriesColours));
  }
  return table.ToHtml();
}

std::vector<TimedProblem> CostliestFirst(std::vector<TimedProblem> layers) {
  std::ranges::stable_sort(layers, std::greater(), &TimedProblem::total_ns);
  return layers;
}

// How many calls or nodes have no time.
struct Uncosted {
  size_t heavy = 0;
  size_t light = 0;
};

Uncosted CountUncosted(const DeviceReport& report) {
  Uncosted calls;
  for (const importer::UnansweredLayer& layer : report.overview.unanswered)
    calls.heavy += layer.count;
  for (const importer::Skipped& skip : report.skipped)
    (skip.reason.empty() ? calls.light : calls.heavy) += skip.count;
  return calls;
}

Html WorkloadTiles(const DeviceReport& report, std::span<const TimedProblem> layers) {
  const double total_ns = TotalNs(layers);
  const size_t problems = layers.size() + report.overview.unanswered.size();
  size_t calls = 0;
  double measured_ns = 0, extrapolated_ns = 0, fallback_ns = 0;
  for (const TimedProblem& layer : layers) {
    calls += layer.count;
    if (layer.source == Source::kMeasured) measured_ns += layer.total_ns();
    if (layer.source == Source::kExtrapolated) extrapolated_ns += layer.total_ns();
    if (!layer.fallback_cause.empty()) fallback_ns += layer.total_ns();
  }
  Html tiles =
      Tile(layers.empty() ? "–" : FormatDuration(total_ns), "The workload's time",
           layers.size() < problems
               ? fmt::format("only {} of its {}", WithCommas(layers.size()),
                             Counted(problems, "problem"))
               : fmt::format("{} of {}", Counted(calls, "call"), Counted(problems, "problem")));
  const auto [heavy, light] = CountUncosted(report);
  tiles += Tile(
      heavy > 0   ? Counted(heavy, "call")
      : light > 0 ? Counted(light, "light call")
                  : "Nothing",
      "Left out of that time",
      heavy > 0   ? light > 0 ? "and " + Counted(light, "light one") : "so the true time is longer"
      : light > 0 ? "such as activations and copies"
                  : "each problem that was given has a time",
      heavy > 0);
  if (!layers.empty()) {
    tiles += Tile(FormatShare(measured_ns / total_ns), "Measured",
                  "of the time; models predict the rest");
    tiles += Tile(FormatShare(extrapolated_ns / total_ns), "Extrapolated",
                  "of the time, beyond the timed sizes");
  }
  if (fallback_ns > 0) {
    tiles += Tile(FormatShare(fallback_ns / total_ns), "In slow fallbacks",
                  "of the time; the layers say why", /*warns=*/true);
  }
  return Markup("<div class='tiles'>{}</div>\n", tiles);
}

Html UncostedSection(const DeviceReport& report) {
  const std::vector<importer::UnansweredLayer>& layers = report.overview.unanswered;
  const Uncosted calls = CountUncosted(report);
  if (calls.heavy + calls.light == 0) return {};
  HtmlTable table({"`What", ">Count", "Why"});
  size_t rows = 0;
  std::string light;
  // Long lists are cut, so the commonest come first.
  std::vector<importer::Skipped> skipped(report.skipped.begin(), report.skipped.end());
  std::ranges::stable_sort(skipped, std::greater(), &importer::Skipped::count);
  for (const importer::Skipped& skip : skipped) {
    if (skip.reason.empty()) {
      light += fmt::format("{}{} {}", light.empty() ? "" : ", ", WithCommas(skip.count), skip.name);
    } else if (rows++ < kSkippedRows) {
      table.AddRow(Markup("<b>{}</b>", skip.name), WithCommas(skip.count), skip.reason);
    }
  }
  if (rows > kSkippedRows) table.AddRow(Counted(rows - kSkippedRows, "other kind"));
  for (size_t i = 0; i < std::min(layers.size(), importer::kExplainedLayers); ++i) {
    table.AddRow(LayerCell(layers[i].entry->name, layers[i].entry->problem),
                 WithCommas(layers[i].count), layers[i].reason);
  }
  if (layers.size() > importer::kExplainedLayers)
    table.AddRow(Counted(layers.size() - importer::kExplainedLayers, "other problem"));
  return Section(
      "What was not costed",
      layers.empty() ? "" : "No answer for " + Counted(layers.size(), "problem"),
      Markup(
          "{}{}", calls.heavy > 0 ? table.ToHtml() : Html(),
          light.empty()
              ? Html()
              : Markup(
                    "<p class='note'>Light operations, for which planreg has no kernels: {}</p>\n",
                    light)));
}

}  // namespace

Html WorkloadSections(const DeviceReport& report) {
  const auto layers = CostliestFirst(Gather(report.overview, &importer::BucketOverview::layers));
  Html html = WorkloadTiles(report, layers);
  html += UncostedSection(report);
  if (layers.empty()) return html;
  const double total_ns = TotalNs(layers);
  Html body = CostTable(layers, kLayerRows, total_ns);
  if (layers.size() > kLayerRows) {
    body += Markup("<details><summary>Show the other problems</summary>{}</details>",
                   CostTable(std::span(layers).subspan(kLayerRows), kFoldedLayerRows, total_ns));
  }
  body += Markup(
      "<p class='note'>Picks and device times are those of <code>regtool query</code>; gaps "
      "between launches are not counted. A modelled time is a prediction, and an extrapolated "
      "one lies outside the sizes that its model was fitted on. Equal problems share a row, under "
      "the first one's name.</p>\n");
  return html += Section("The layers that cost most", "", body);
}

Html TimedProblemsSection(const DeviceReport& report) {
  constexpr std::string_view kTitle = "The layers that cost most";
  const auto timed = CostliestFirst(Gather(report.overview, &importer::BucketOverview::fastest));
  const Html advice = Markup("Give <code>--workload</code> to see where a network's time goes.");
  if (timed.empty()) return Section(kTitle, "", Markup("<p class='empty'>{}</p>", advice));
  return Section(kTitle, "no workload",
                 Markup("<p>{} These are the registry's own timed problems, each counted once, "
                        "with its fastest kernel.</p>{}",
                        advice, CostTable(timed, kLayerRows, TotalNs(timed))));
}

}  // namespace planreg::regtool
