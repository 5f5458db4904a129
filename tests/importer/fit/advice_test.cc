#include <cmath>

#include "tests/importer/fit/own_kernels.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

TEST_CASE("Following the advice finds the best kernels with a fraction of the timings") {
  constexpr int kShapes = 27, kFullShapes = 3, kBatch = 4;
  const OwnKernels kernels;
  Writer writer = kernels.Timed(kFullShapes);
  size_t timings = 0;
  for (int first = kFullShapes; first < kShapes; first += kBatch) {
    writer.Fit({.with_residual = false});
    const Selector selector = Serve(&writer);
    for (int shape = first; shape < first + kBatch; ++shape) {
      Candidate list[OwnKernels::kCount];
      const Advice advice = selector.Advise(kernels.Shape(shape), list);
      REQUIRE(advice.selection.ok());
      CHECK(advice.is_sure == (advice.selection.count == 0));
      timings += advice.selection.count;
      for (const Candidate& candidate : std::span(list, advice.selection.count))
        kernels.Time(candidate.kernel, shape, &writer);
    }
  }
  const Selector selector = Serve(&writer);
  double loss = 0;
  for (int shape = kFullShapes; shape < kShapes; ++shape) {
    Candidate first;
    REQUIRE(selector.Select(kernels.Shape(shape), {&first, 1}).ok());
    loss += std::log(OwnKernels::TimeNs(first.kernel, shape) / OwnKernels::BestNs(shape));
  }
  CHECK(loss / (kShapes - kFullShapes) < 0.025);
  CHECK(timings < (kShapes - kFullShapes) * OwnKernels::kCount / 2);
}

TEST_CASE("A model is unsure after one shape, and sure of a shape that was timed in full") {
  const OwnKernels kernels;
  Writer writer = kernels.Timed(1);
  const Selector selector = Serve(&writer);
  Candidate list[OwnKernels::kCount];
  const Advice unsure = selector.Advise(kernels.Shape(1), list);
  CHECK(!unsure.is_sure);
  CHECK(unsure.expected_loss > 0.1);
  CHECK(unsure.selection.count > OwnKernels::kCount / 2);
  CHECK(selector.Advise(kernels.Shape(1), {list, 2}).selection.count == 2);

  const Advice sure = selector.Advise(kernels.Shape(0), list);
  CHECK(sure.is_sure);
  CHECK(sure.expected_loss == 0);
  CHECK(sure.selection.count == 0);
}

TEST_CASE("Advice leaves out what is timed or banned, and fails as a selection does") {
  const OwnKernels kernels;
  Writer writer = kernels.Timed(1);
  kernels.Time("k00", 1, &writer);
  const Selector selector = Serve(&writer);
  Candidate list[OwnKernels::kCount];
  const Ban ban{"k01"};
  const Advice advice = selector.Advise(kernels.Shape(1), list, {.bans = {&ban, 1}});
  REQUIRE(advice.selection.count > 0);
  for (const Candidate& candidate : std::span(list, advice.selection.count))
    CHECK((candidate.kernel != "k00" && candidate.kernel != "k01"));

  CHECK(selector.Advise(kernels.Shape(1), {}).selection.code == StatusCode::kInvalidArgument);
  const Advice unknown = selector.Advise(Value(Problem::Parse("other rows=1")), list);
  CHECK(unknown.selection.code == StatusCode::kNothingFits);
  CHECK(!unknown.is_sure);
}

}  // namespace
}  // namespace planreg::testing
