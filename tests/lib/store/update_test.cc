// Changing what a registry already holds, and the limits on what it can hold.
#include "tests/lib/select/support.h"

namespace planreg::testing {
namespace {

Problem Rows(int rows) { return Parsed(fmt::format("norm rows{}", rows)); }

Writer WriterOfRows(const ExternalKernel& kernel,
                    const std::vector<std::pair<int, double>>& times) {
  Writer writer;
  RequireOk(writer.AddDevice(TestDevice()));
  RequireOk(writer.AddKernel("gpu", kernel));
  for (const auto& [rows, time_ns] : times)
    RequireOk(writer.AddTiming("gpu", kernel.name, Rows(rows), {time_ns}));
  return writer;
}

double TimeOfRows(Writer* writer, int rows) {
  const Candidate best = Best(Value(Selector::Create(Value(writer->ToRegistry()))), Rows(rows));
  return best.source <= Source::kMeasured ? best.time_ns : 0;
}

TEST_CASE("An update keeps the lower time and says so, or replaces the timings that it has") {
  Writer writer = WriterOfRows({.name = "a"}, {{1, 100}, {2, 200}, {3, 300}});
  RequireOk(writer.Merge(ProductWriter()));
  RequireOk(writer.SetPin("gpu", "plain", Product(8, 8, 8)));
  RequireOk(writer.AddLocalFailure("gpu", "a", Rows(9), ""));
  const Writer newer = WriterOfRows({.name = "a"}, {{1, 150}, {2, 190}, {9, 900}});

  UpdateSummary summary = Value(writer.Update(newer));
  CHECK(summary.lower_kept == 2);
  CHECK_THAT(summary.first_lower_kept, ContainsSubstring("was kept, not"));
  CHECK(TimeOfRows(&writer, 1) == 100);
  CHECK(TimeOfRows(&writer, 2) == 190);

  summary = Value(writer.Update(newer, {.replace = true}));
  CHECK(summary.lower_kept == 0);
  CHECK(summary.replaced == 4);
  CHECK(TimeOfRows(&writer, 1) == 150);
  CHECK(TimeOfRows(&writer, 3) == 300);
  CHECK(TimeOfRows(&writer, 9) == 900);

  const Writer recompiled = WriterOfRows({.name = "a", .payload = "v2"}, {{1, 170}});
  CheckError(writer.Update(recompiled).status(), StatusCode::kInvalidArgument, "two different");
  Value(writer.Update(recompiled, {.replace = true}));
  CHECK(TimeOfRows(&writer, 1) == 170);
  CHECK(TimeOfRows(&writer, 3) == 0);
  const Selector selector = SelectorOf(std::move(writer));
  CHECK(Ranked(selector, Product(8, 8, 8), {}, 1) == "plain:pinned");
}

TEST_CASE("A kernel with numbers alone is the same as one that adds case, booleans and texts") {
  const auto older = [] {
    return WriterOfRows({.name = "a", .parameters = {{"block", 16}}}, {{1, 100}});
  };
  const auto newer = [](int block) {
    return WriterOfRows(
        {.name = "a", .typed_parameters = {{"BLOCK", block}, {"EVEN", true}, {"mode", "x"}}},
        {{2, 200}});
  };
  Writer forward = older();
  Writer backward = newer(16);
  CheckError(forward.Merge(newer(32)), StatusCode::kInvalidArgument, "two different");
  RequireOk(forward.Merge(newer(16)));
  RequireOk(backward.Merge(older()));
  const std::vector<StoredKernel> kernels = forward.Results("gpu", "norm");
  REQUIRE(kernels.size() == 1);
  CHECK(kernels[0].parameters.size() == 3);
  CHECK(kernels[0].results.size() == 2);
  const bool are_same = BytesOf(std::move(forward)) == BytesOf(std::move(backward));
  CHECK(are_same);
}

TEST_CASE("An operation's note and results are read back, and removed with it") {
  const TempFolder folder;
  Writer first = WriterOfRows({.name = "a"}, {});
  RequireOk(first.Merge(ProductWriter()));
  RequireOk(first.AddTiming("gpu", "a", Rows(1), {.time_ns = 100, .programs = 7}));
  RequireOk(first.AddLocalFailure("gpu", "a", Rows(2), "no registers"));
  RequireOk(first.SetNote("gpu", "Norm", "{}"));
  CheckError(first.SetNote("cpu", "norm", "x"), StatusCode::kUnknownDevice, "cpu");
  CheckError(first.SetNote("gpu", "norm", std::string((1 << 20) + 1, 'x')),
             StatusCode::kLimitExceeded, "note");
  RequireOk(first.Publish(folder / "r"));
  CHECK(Value(Registry::Open(folder / "r")).notes().at(0).operation == "norm");

  Writer writer = Value(Writer::Open(folder / "r"));
  CHECK(writer.Note("gpu", "norm") == "{}");
  const std::vector<StoredResult> results = writer.Results("gpu", "norm").at(0).results;
  REQUIRE(results.size() == 2);
  CHECK(results[0].timing.programs == 7);
  CHECK(results[1].problem.SameKey(Rows(2)));
  CHECK(results[1].failure == "no registers");
  CHECK_FALSE(results[1].rejects);
  RequireOk(first.SetNote("gpu", "norm", "other"));
  CheckError(writer.Merge(first), StatusCode::kInvalidArgument, "two different notes");
  Value(writer.Update(first, {.replace = true}));
  CHECK(writer.Note("gpu", "norm") == "other");
  writer.RemoveOperation("gpu", "norm");
  const std::string rest = BytesOf(std::move(writer));
  CHECK((rest == BytesOf(ProductWriter())));
}

TEST_CASE("A bucket's limits are refused as things are added, and the rest can be published") {
  Writer writer = WriterOfRows({.name = "a"}, {{1, 100}});
  const auto add_until_refused = [&](int most, std::string_view cause, const auto& add) {
    Status status;
    for (int i = 0; i < most && status.ok(); ++i) status = add(i, fmt::format("k{}", i));
    CheckError(status, StatusCode::kLimitExceeded, cause);
    RequireOk(writer.ToRegistry().status());
  };
  SECTION("families") {
    add_until_refused(128, "128 families", [&](int, const std::string& name) {
      return writer.AddKernel("gpu", {.name = name, .parameters = {{name, 1}}}, Rows(1));
    });
  }
  SECTION("operations in reqs") {
    add_until_refused(1000, "operations", [&](int i, const std::string& name) {
      const std::string req = fmt::format("(rows + {}) % {} * 3 != 1", i + 5000, i + 2);
      return writer.AddKernel("gpu", {.name = name, .reqs = {req}}, Rows(1));
    });
  }
  SECTION("operations in pins") {
    add_until_refused(1000, "operations", [&](int i, const std::string&) {
      const Range range{"rows", i, i + 5000};
      return writer.SetPin("gpu", "a", Rows(1), {&range, 1});
    });
  }
  SECTION("in a merge") {
    add_until_refused(128, "128 families", [&](int, const std::string& name) {
      return writer.Merge(WriterOfRows({.name = name, .parameters = {{name, 1}}}, {{1, 100}}));
    });
  }
}

}  // namespace
}  // namespace planreg::testing
