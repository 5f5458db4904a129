#include "importer/writer/prune/fewest.h"

#include <set>

#include "tests/importer/fit/own_kernels.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using Kept = std::vector<size_t>;

// Kernels 0 and 1 each suit half of the problems. Each further one wins one problem, narrowly.
internal::LossTable NarrowWinners(size_t problem_count) {
  internal::LossTable losses(problem_count, std::vector<double>(2 + problem_count, 0.5));
  for (size_t i = 0; i < problem_count; ++i) {
    losses[i][i % 2] = 0.004;
    losses[i][2 + i] = 0;
  }
  return losses;
}

TEST_CASE("Narrow winners go if held-out problems do without them, and stay if problems are few") {
  CHECK(internal::ChooseFewest(NarrowWinners(20), 0).kept == Kept{0, 1});
  CHECK(internal::ChooseFewest(NarrowWinners(20), 1).kept == Kept{0});
  CHECK(internal::ChooseFewest(NarrowWinners(1), 0).kept == Kept{2});

  const Kept few = internal::ChooseFewest(NarrowWinners(4), 0).kept;
  CHECK(std::set(few.begin(), few.end()) == std::set<size_t>{2, 3, 4, 5});
  CHECK(internal::ChooseFewest(NarrowWinners(4), 2).kept == Kept{0, 1});
}

TEST_CASE("Where no problem's winner helps another, kernels that never won are kept too") {
  internal::LossTable losses(12, std::vector<double>(14, 0.5));
  for (size_t i = 0; i < losses.size(); ++i) losses[i][2 + i] = 0;
  CHECK(internal::ChooseFewest(losses, 0).kept.size() > losses.size());
}

TEST_CASE("The fewest kernels pick nearly as well as all") {
  const OwnKernels kernels;
  Writer writer = kernels.Timed(48);
  writer.Fit({.pruning = Pruning::kFewest, .with_residual = false});
  CHECK(writer.Summarize()[0].active.size() < OwnKernels::kCount * 3 / 4);
  CHECK(kernels.UnseenShare(Serve(&writer)) > 0.97);
}

TEST_CASE("A cap of one holds on timed shapes too, and through later fits") {
  const OwnKernels kernels;
  Writer writer = kernels.Timed(5);
  writer.Fit({.max_kernels = 1});
  kernels.TimeAll(5, 7, &writer);
  const Selector selector = Serve(&writer);
  const std::vector<std::string> active = writer.Summarize()[0].active;
  REQUIRE(active.size() == 1);
  for (int shape = 0; shape < 12; ++shape) {
    Candidate list[OwnKernels::kCount];
    CHECK(selector.Select(kernels.Shape(shape), list).count == 1);
    CHECK(list[0].kernel == active[0]);
    CHECK(selector.Select(kernels.Shape(shape), list, {.scope = Scope::kTimed}).count ==
          OwnKernels::kCount);
  }
  writer.Fit({.pruning = Pruning::kOff, .everything = true});
  CHECK(writer.Summarize()[0].active.size() == OwnKernels::kCount);
}

TEST_CASE("A kernel is not kept alone for the few shapes that it can run") {
  Writer writer;
  RequireOk(writer.AddDevice({.name = "card"}));
  for (const char* name : {"fragile", "steady"})
    RequireOk(writer.AddKernel("card", {.name = name}));
  for (int rows = 1; rows <= 6; ++rows) {
    const Problem problem = Value(Problem::Parse("norm rows=" + std::to_string(rows)));
    RequireOk(writer.AddTiming("card", "steady", problem, {1500.0 * rows}));
    RequireOk(rows < 6 ? writer.AddTiming("card", "fragile", problem, {1000.0 * rows})
                       : writer.AddLocalFailure("card", "fragile", problem, "out of memory"));
  }
  writer.Fit({.max_kernels = 1});
  CHECK(writer.Summarize()[0].active == std::vector<std::string>{"steady"});
}

}  // namespace
}  // namespace planreg::testing
