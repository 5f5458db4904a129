// Where a workload's time goes.
#include <algorithm>

#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

using importer::TimedProblem;

constexpr size_t kLayerRows = 12;

Html LayerCell(std::string_view name, const Problem& problem) {
  return Markup("{}{}", name.empty() ? Html() : Markup("<b>{}</b>", name), problem.ToString());
}

Html CostTable(std::vector<TimedProblem> layers) {
  std::stable_sort(layers.begin(), layers.end(),
                   [](const auto& a, const auto& b) { return a.total_ns() > b.total_ns(); });
  double total_ns = 0, other_ns = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    total_ns += layers[i].total_ns();
    if (i >= kLayerRows) other_ns += layers[i].total_ns();
  }
  const double longest_bar_ns = std::max(layers[0].total_ns(), other_ns);
  const auto share = [&](double time_ns, size_t series) {
    return Markup("{}{}", FormatShare(time_ns / total_ns),
                  ShareBar(time_ns / longest_bar_ns, series));
  };
  HtmlTable table({"`Layer", "`Kernel", "Source", ">Count", ">Each", ">Total", ">Share"});
  for (size_t i = 0; i < std::min(layers.size(), kLayerRows); ++i) {
    const TimedProblem& layer = layers[i];
    table.AddRow(LayerCell(layer.name, *layer.problem), layer.kernel, ToString(layer.source),
                 WithCommas(layer.count), FormatDuration(layer.time_ns),
                 FormatDuration(layer.total_ns()), share(layer.total_ns(), 0));
  }
  if (layers.size() > kLayerRows) {
    table.AddRow(Counted(layers.size() - kLayerRows, "other problem"), "", "", "", "",
                 FormatDuration(other_ns), share(other_ns, kSeriesColours));
  }
  return table.ToHtml();
}

Html UnansweredTable(const std::vector<importer::UnansweredLayer>& layers) {
  if (layers.empty()) return {};
  HtmlTable table({"`Layer", "Why"});
  for (size_t i = 0; i < std::min(layers.size(), importer::kExplainedLayers); ++i)
    table.AddRow(LayerCell(layers[i].entry->name, layers[i].entry->problem), layers[i].reason);
  if (layers.size() > importer::kExplainedLayers)
    table.AddRow(Counted(layers.size() - importer::kExplainedLayers, "other problem"));
  return Markup(
      "<h4 class='warning'>No answer for {} <small>No total includes them.</small></h4>{}",
      Counted(layers.size(), "problem"), table.ToHtml());
}

}  // namespace

Html LayersSection(const DeviceReport& report) {
  constexpr std::string_view kTitle = "The layers that cost most";
  if (!report.has_workload) {
    const auto timed = Gather(report.overview, &importer::BucketOverview::fastest);
    const Html advice = Markup("Give <code>--workload</code> to see where a network's time goes.");
    if (timed.empty()) return Section(kTitle, "", Markup("<p class='empty'>{}</p>", advice));
    return Section(kTitle, "no workload",
                   Markup("<p>{} These are the registry's own timed problems, each counted once, "
                          "with its fastest kernel.</p>{}",
                          advice, CostTable(timed)));
  }
  const auto layers = Gather(report.overview, &importer::BucketOverview::layers);
  Html body;
  if (!layers.empty()) {
    body = Markup(
        "{}<p class='note'>Picks and device times are those of <code>regtool query</code>. A "
        "modelled time is a prediction, and an extrapolated one lies outside the sizes that its "
        "model was fitted on. Equal problems share a row, under the first one's name.</p>\n",
        CostTable(layers));
  }
  return Section(kTitle, "", body += UnansweredTable(report.overview.unanswered));
}

}  // namespace planreg::regtool
