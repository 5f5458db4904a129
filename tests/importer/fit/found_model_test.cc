// The model of imported kernels of a custom operation, through the public writer.
#include <fmt/format.h>

#include <cmath>

#include "tests/importer/fit/own_kernels.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

double UnseenShareOf(const OwnKernels& kernels, int shape_count) {
  Writer writer = kernels.Timed(shape_count);
  writer.Fit({.with_residual = false});
  return kernels.UnseenShare(Serve(&writer));
}

std::string PublishedBytes(Writer* writer) {
  const TempFolder folder;
  RequireOk(writer->Publish(folder / "r"));
  return ReadFile(folder / "r");
}

TEST_CASE("Sixteen shapes give near-best picks with no hint about the kernels") {
  Writer writer = OwnKernels().Timed(16);
  CHECK(OwnKernels().UnseenShare(Serve(&writer)) > 0.98);
  CHECK(UnseenShareOf({.gives_units = false}, 16) > 0.98);
  CHECK(UnseenShareOf({.gives_programs = false}, 16) > 0.97);
}

TEST_CASE("The tiled model's parameter names stand in for a count of programs") {
  CHECK(UnseenShareOf({.gives_programs = false, .block_rows = "tile_m", .block_columns = "tile_n"},
                      16) ==
        UnseenShareOf({.block_rows = "tile_m", .block_columns = "tile_n"}, 16));
}

TEST_CASE("A third of the timings still gives good picks") {
  const OwnKernels kernels;
  Writer writer = kernels.Start();
  for (int shape = 0; shape < 32; ++shape) {
    for (int kernel = shape % 5; kernel < OwnKernels::kCount; kernel += 1 + (shape + kernel) % 5)
      kernels.Time(OwnKernels::Name(kernel), shape, &writer);
  }
  CHECK(kernels.UnseenShare(Serve(&writer)) > 0.95);
}

TEST_CASE("Keys and parameters may have the names of the model's own values") {
  const OwnKernels kernels{.rows = "compute_units",
                           .columns = "groups",
                           .depth = "steps",
                           .block_rows = "units",
                           .block_columns = "2 words"};
  CHECK(UnseenShareOf(kernels, 16) > 0.98);
}

TEST_CASE("Any sizes get an answer, after any number of shapes") {
  for (const int shape_count : {1, 2, 3, 9}) {
    Writer writer = OwnKernels().Timed(shape_count);
    const Selector selector = Serve(&writer);
    for (const int64_t size : {INT64_MIN, int64_t{-1}, int64_t{0}, INT64_MAX}) {
      INFO(shape_count << " shapes, size " << size);
      const std::string text = fmt::format("gemm M={0} N={0} K={0} window={0} dtype=bf16", size);
      Candidate first;
      REQUIRE(selector.Select(Value(Problem::Parse(text)), {&first, 1}).ok());
      CHECK(first.source == Source::kExtrapolated);
      CHECK((first.time_ns > 0 && std::isfinite(first.time_ns)));
    }
  }
}

TEST_CASE("A file with found formulas does not depend on the fits that came before") {
  const OwnKernels kernels;
  Writer whole = kernels.Timed(10);
  const std::string bytes = PublishedBytes(&whole);

  const TempFolder folder;
  Writer early = kernels.Timed(3);
  RequireOk(early.Publish(folder / "r"));
  Writer later = kernels.Start();
  kernels.TimeAll(3, 10, &later);
  later.Fit({.with_residual = false});
  Writer reopened = Value(Writer::Open(folder / "r"));
  RequireOk(reopened.Merge(later));
  CHECK(PublishedBytes(&reopened) == bytes);

  // A kernel that joins after a fit joins the same group.
  Writer growing = kernels.Start();
  kernels.Time(OwnKernels::Name(0), 0, &growing);
  growing.Fit();
  kernels.TimeAll(0, 10, &growing);
  CHECK(PublishedBytes(&growing) == bytes);
}

TEST_CASE("A summary's pick share is near the true one, and is kept in the file") {
  const OwnKernels kernels;
  Writer writer = kernels.Timed(32);
  writer.Fit({.with_residual = false, .max_kernels = 2});
  const TempFolder folder;
  RequireOk(writer.Publish(folder / "r"));
  const std::vector<FitSummary> summaries = Value(Writer::Open(folder / "r")).Summarize();
  REQUIRE(summaries.size() == 1);
  const FitSummary& summary = summaries[0];
  CHECK(summary.operation == "gemm");
  CHECK(summary.problems == 32);
  CHECK(summary.scored_problems == 32);
  CHECK(summary.kernels == OwnKernels::kCount);
  CHECK(summary.active.size() == 2);
  const double share = kernels.UnseenShare(Serve(&writer));
  CHECK(share < 0.97);
  CHECK(std::abs(summary.pick_share - share) < 0.05);
  CHECK(summary.worst_pick_share < summary.pick_share);

  Writer small = kernels.Timed(2);
  small.Fit();
  CHECK(small.Summarize()[0].pick_share < 0);
}

}  // namespace
}  // namespace planreg::testing
