// Speed against arithmetic intensity. A registry knows no data sheet, so the ceilings are the best
// that it has seen, or its calibration.
#include <algorithm>
#include <map>

#include "lib/problem/operation.h"
#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

using importer::TimedProblem;

double OperationRate(const TimedProblem& timed) {
  return 1e9 * timed.problem->OperationCount() / timed.time_ns;
}

double ByteRate(const TimedProblem& timed) {
  return 1e9 * timed.problem->ByteCount() / timed.time_ns;
}

// Where a filter overhangs its image, kernels may skip most operations. Those must not lift a
// ceiling.
double RateWithoutOverhang(const TimedProblem& timed) {
  double rate = OperationRate(timed);
  for (const char axis : {'d', 'h', 'w'}) {
    const auto size = [&](char key) { return DimensionOf(timed, std::string{key, axis}); };
    rate *= std::min(1.0, std::max(size('i'), size('o')) / size('k'));
  }
  return rate;
}

// Problems of one group share a compute ceiling. It is the size of the wider input of a product,
// and 0 for an operation that is no product.
int RoofGroupOf(const TimedProblem& timed) {
  const internal::Requirements requirements = internal::RequirementsOf(*timed.problem);
  const bool is_product = internal::OperationOf(*timed.problem).is_product;
  return is_product ? std::max(requirements.a_bits, requirements.b_bits) : 0;
}

struct RoofGroup {
  size_t series = 0;
  double peak_rate = 0;
  bool is_measured = false;
};

struct Roof {
  std::map<int, RoofGroup> groups;
  double byte_rate = 0;
  std::string_view bandwidth_source;
  bool has_predicted_peak = false;
};

// Predicted times set a ceiling only where no measured one can.
Roof FindRoof(const importer::Overview& overview, const std::vector<TimedProblem>& sampled,
              const std::vector<TimedProblem>& layers) {
  Roof roof;
  for (const TimedProblem& timed : sampled) {
    RoofGroup& group = roof.groups[RoofGroupOf(timed)];
    group.peak_rate = std::max(group.peak_rate, RateWithoutOverhang(timed));
    group.is_measured = true;
    roof.byte_rate = std::max(roof.byte_rate, ByteRate(timed));
  }
  for (const TimedProblem& layer : layers) {
    if (sampled.empty()) roof.byte_rate = std::max(roof.byte_rate, ByteRate(layer));
    RoofGroup& group = roof.groups[RoofGroupOf(layer)];
    if (group.is_measured) continue;
    group.peak_rate = std::max(group.peak_rate, RateWithoutOverhang(layer));
    roof.has_predicted_peak |= RoofGroupOf(layer) > 0;
  }
  roof.bandwidth_source =
      sampled.empty() ? "the highest rate of bytes that is predicted for a layer"
                      : "the highest rate of bytes that any timing reached, caches included";
  const Calibration& calibration = overview.device->calibration;
  if (const auto read = calibration.find("memory_read_gbps"); read != calibration.end()) {
    roof.byte_rate = 1e9 * read->second;
    roof.bandwidth_source =
        "the rate of reading memory in the device's calibration, which data in a cache can beat";
  }
  size_t series = 0;
  for (auto& [bits, group] : roof.groups) group.series = series++;
  return roof;
}

// Returns the legend.
Html DrawCeilings(const Roof& roof, Chart* chart) {
  Html legend;
  double last_ridge = 0;
  for (const auto& [bits, group] : roof.groups) {
    if (bits == 0) {
      legend +=
          Markup("<span>{}elementwise, one operation an element</span>", Swatch(group.series));
      continue;
    }
    legend += Markup("<span>{}{}-bit inputs</span>", Swatch(group.series), bits);
    const double ridge = group.peak_rate / roof.byte_rate;
    last_ridge = std::max(last_ridge, ridge);
    chart->guides.push_back({.level = group.peak_rate,
                             .series = group.series,
                             .is_dashed = !group.is_measured,
                             .label = FormatQuantity(group.peak_rate, "OP/s"),
                             .from_x = ridge});
  }
  ChartGuide& slope = chart->guides.emplace_back(ChartGuide{
      .level = roof.byte_rate, .rises = true, .label = FormatQuantity(roof.byte_rate, "B/s")});
  if (last_ridge > 0) slope.to_x = last_ridge;
  return legend;
}

}  // namespace

Html RooflineSection(const DeviceReport& report) {
  auto sampled = Gather(report.overview, &importer::BucketOverview::fastest);
  auto layers = Gather(report.overview, &importer::BucketOverview::layers);
  const auto lacks_bytes = [](const TimedProblem& timed) {
    return !(timed.problem->ByteCount() > 0 && timed.problem->OperationCount() > 0);
  };
  const bool has_custom =
      std::erase_if(sampled, lacks_bytes) + std::erase_if(layers, lacks_bytes) > 0;
  const std::string_view custom_note =
      has_custom ? " Custom operations are left out, as their bytes are not known." : "";
  if (sampled.empty() && layers.empty()) {
    return Section("Roofline", "",
                   Markup("<p class='empty'>There is no timed problem or workload layer to "
                          "place.{}</p>",
                          custom_note));
  }
  const Roof roof = FindRoof(report.overview, sampled, layers);
  Chart chart{.description = "Roofline",
              .x = {"Arithmetic intensity (operations per byte)"},
              .y = {"Speed (operations per second)"}};
  Html legend = DrawCeilings(roof, &chart);
  const auto draw = [&](const std::vector<TimedProblem>& problems, ChartDot::Kind kind) {
    for (const TimedProblem* timed : Thinned(problems, report.max_dots / 3)) {
      chart.dots.push_back(
          {OperationRate(*timed) / ByteRate(*timed), OperationRate(*timed),
           roof.groups.at(RoofGroupOf(*timed)).series, kind,
           Markup("{}\n{}, {}", TooltipOf(*timed), FormatQuantity(OperationRate(*timed), "OP/s"),
                  FormatQuantity(ByteRate(*timed), "B/s"))});
    }
  };
  draw(sampled, ChartDot::Kind::kSmall);
  draw(layers, ChartDot::Kind::kRinged);
  if (!layers.empty()) {
    legend +=
        Markup("<span>{}workload layer</span>", Swatch(kSeriesColours, ChartDot::Kind::kRinged));
  }
  Html level_note;
  if (roof.groups.rbegin()->first > 0 && !sampled.empty())
    level_note = Markup(" A solid level line is the highest speed measured with such inputs.");
  if (roof.has_predicted_peak)
    level_note += Markup(" A dashed level line is the highest speed predicted for a layer.");
  return Section(
      "Roofline", sampled.empty() ? "predicted" : "observed ceilings",
      Markup("<div class='legend'>{}</div>{}<p>{}{}</p><p class='note'>The ceilings are not the "
             "hardware's rated peaks. The slope is {}.{} Each tensor counts whole and once, and "
             "padding counts as work.{}{}</p>\n",
             legend, DrawChart(chart),
             sampled.empty() ? "" : "Small dots are problems at their fastest. ",
             layers.empty() ? "" : "Ringed dots are picks for layers.", roof.bandwidth_source,
             level_note, custom_note,
             ThinningNote(chart.dots.size(), sampled.size() + layers.size())));
}

}  // namespace planreg::regtool
