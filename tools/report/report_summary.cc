// The headline figures of a device, and its table of buckets.
#include "tools/report/report_sections.h"

namespace planreg::regtool {
namespace {

constexpr size_t kMaxBucketRows = 40;

}  // namespace

Html SummaryTiles(const DeviceReport& report) {
  const importer::Overview& overview = report.overview;
  importer::Census census;
  for (const importer::BucketOverview& bucket : overview.buckets) census.Add(*bucket.stored);
  Html tiles = Tile(WithCommas(census.kernels), "Kernels",
                    fmt::format("{} active, in {}", WithCommas(census.In(schema::State::Active)),
                                Counted(overview.buckets.size(), "bucket")));
  tiles += Tile(WithCommas(census.samples), "Timings", "on " + Counted(census.problems, "problem"));
  const auto predictions = Gather(overview, &importer::BucketOverview::predictions);
  if (const auto errors = importer::SummariseErrors(predictions)) {
    tiles += Tile(FormatShare(errors->mean), "Error of predicted times",
                  fmt::format("mean, {}", BasisOfJudgement(report)));
  }
  if (const auto& picks = overview.scorecard.overall.picks) {
    tiles += Tile(FormatShare(picks->geometric_mean), "Share of the best speed",
                  fmt::format("the models' picks, {}", BasisOfJudgement(report)));
  }
  return Markup("<div class='tiles'>{}</div>\n", tiles);
}

Html BucketsSection(const DeviceReport& report) {
  const importer::Overview& overview = report.overview;
  const std::string_view source = report.timings.empty() ? "in-sample" : "on the table";
  const std::string error_heading = fmt::format(">Error, {}", source);
  const std::string share_heading = fmt::format(">Picks' share, {}", source);
  HtmlTable table({"Bucket", ">Kernels", ">Active", ">Problems", ">Timings", ">Cut short",
                   ">Failures", ">Pins", ">Error, cross-validated", error_heading, share_heading});
  const size_t used = overview.buckets.size(), all = used + overview.unused.size();
  for (size_t i = 0; i < std::min(all, kMaxBucketRows); ++i) {
    const importer::BucketOverview& bucket =
        i < used ? overview.buckets[i] : overview.unused[i - used];
    if (i == used) table.AddRow(Markup("<b>Not used by the workload</b>"));
    importer::Census census;
    census.Add(*bucket.stored);
    const auto errors = importer::SummariseErrors(bucket.predictions);
    std::string share = "–";
    for (const importer::Score& score : overview.scorecard.buckets) {
      if (score.name == bucket.stored->name && score.picks)
        share = FormatShare(score.picks->geometric_mean);
    }
    table.AddRow(Markup("{}{}", i < used ? Swatch(i) : Html(), bucket.stored->name),
                 WithCommas(census.kernels), WithCommas(census.In(schema::State::Active)),
                 WithCommas(census.problems), WithCommas(census.samples),
                 WithCommas(census.cut_short), WithCommas(census.failures), WithCommas(census.pins),
                 census.held_out_error() >= 0 ? FormatShare(census.held_out_error()) : "–",
                 errors ? FormatShare(errors->mean) : "–", share);
  }
  if (all > kMaxBucketRows) table.AddRow(Counted(all - kMaxBucketRows, "more bucket"));
  return Section("Buckets", "",
                 Markup("{}<p class='note'>A bucket holds the kernels for one operation, direction "
                        "and size of input element. An error is the mean of |predicted / measured "
                        "− 1|. The cross-validated one was recorded by the fit, on problems that "
                        "it had left out.</p>\n",
                        table.ToHtml()));
}

}  // namespace planreg::regtool
