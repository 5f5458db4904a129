#include "importer/writer/fit/least_squares.h"

#include <cmath>
#include <vector>

#include "importer/writer/fit/onednn_formula.h"
#include "lib/base/random.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

TEST_CASE("No feasible nudge improves a non-negative solution") {
  internal::Random random(2);
  int zeros = 0;
  for (int trial = 0; trial < 200; ++trial) {
    internal::NonNegativeLeastSquares squares(6);
    for (int64_t rows = random.Between(1, 12); rows > 0; --rows) {
      std::vector<double> row(6);
      for (double& value : row) value = random.Uniform() - 0.3;
      row[4] = row[0];
      row[5] = 0;
      squares.Add(row, random.Uniform(), 0.5 + random.Uniform());
    }
    const std::vector<double> solution = squares.Solve();
    for (size_t i = 0; i < solution.size(); ++i) {
      REQUIRE(solution[i] >= 0);
      zeros += i > 0 && i < 4 && solution[i] == 0;
      for (const double nudge : {-1e-3, 1e-3}) {
        std::vector<double> other = solution;
        other[i] += nudge;
        if (other[i] >= 0) REQUIRE(squares.Loss(other) > squares.Loss(solution) - 1e-9);
      }
    }
  }
  CHECK(zeros > 50);
}

TEST_CASE("oneDNN's formula prices steps, whole waves and the last wave") {
  const internal::OneDnnFormula formula = {.step_ns = 100};
  // 100 * 4 * (1 + 1/4) * (2 + 0.5 * (1 - 1/4))
  CHECK(formula.PredictNs(4, 1.5) == 1187.5);
  // A full last wave counts as 1, not as 0.
  CHECK(formula.PredictNs(4, 2) == 1375);
}

TEST_CASE("oneDNN's formula is fitted to times that follow it") {
  const internal::OneDnnFormula planted = {250, 0.2, 0.8, 1.3, 0.5};
  internal::Random random(4);
  std::vector<internal::OneDnnSample> samples;
  for (int i = 0; i < 100; ++i) {
    const auto steps = static_cast<double>(random.LogUniform(1, 100));
    const double waves = static_cast<double>(random.LogUniform(10, 1000)) / 100;
    samples.push_back({steps, waves, planted.PredictNs(steps, waves)});
  }
  const internal::OneDnnFormula fitted = internal::FitOneDnnFormula(samples);
  for (const internal::OneDnnSample& sample : samples)
    CHECK(std::abs(fitted.PredictNs(sample.steps, sample.waves) / sample.time_ns - 1) < 0.05);
}

}  // namespace
}  // namespace planreg::testing
