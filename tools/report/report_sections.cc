#include "tools/report/report_sections.h"

#include <algorithm>

#include "importer/operations/products.h"

namespace planreg::regtool {

Html Section(std::string_view title, std::string_view basis, const Html& body) {
  return Markup("<section><h3>{}{}</h3>\n{}</section>\n", title,
                basis.empty() ? Html() : Markup(" <span class='basis'>{}</span>", basis), body);
}

Html Tile(std::string_view value, std::string_view title, std::string_view detail, bool warns) {
  return Markup("<div><b{}>{}</b><span>{}</span><small>{}</small></div>\n",
                warns ? Markup(" class='warning'") : Html(), value, title, detail);
}

std::string_view BasisOfJudgement(const DeviceReport& report) {
  const importer::Overview& overview = report.overview;
  if (overview.seen_problems == overview.judged_problems) return "in-sample";
  return overview.seen_problems == 0 ? "held out" : "partly in-sample";
}

Html ShareBar(double share, size_t series) {
  return Markup("<span class='bar s{}'><i style='width:{:.1f}%'></i></span>",
                std::min(series, kSeriesColours), 100 * share);
}

double DimensionOf(const importer::TimedProblem& timed, std::string_view name) {
  return static_cast<double>(importer::NamedSizes(*timed.problem)[name]);
}

Html TooltipOf(const importer::TimedProblem& timed) {
  return Markup("{}{}\n{}: {}, {}", timed.name.empty() ? Html() : Markup("{}\n", timed.name),
                timed.problem->ToString(), timed.kernel, FormatDuration(timed.time_ns),
                ToString(timed.source));
}

std::string WithCommas(size_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", WithCommas(count / 1000), count % 1000);
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", WithCommas(count), noun, count == 1 ? "" : "s");
}

Html ThinningNote(size_t drawn, size_t all) {
  if (drawn >= all) return {};
  return Markup(" {} of {} dots are drawn; the figures use all.", WithCommas(drawn),
                WithCommas(all));
}

}  // namespace planreg::regtool
