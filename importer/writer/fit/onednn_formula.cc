#include "importer/writer/fit/onednn_formula.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace planreg::internal {
namespace {

struct CoefficientRange {
  double OneDnnFormula::*coefficient;
  double low, high;
};

constexpr std::array<CoefficientRange, 4> kShapeCoefficients = {{
    {&OneDnnFormula::steps_scale, 1e-4, 100},
    {&OneDnnFormula::steps_power, 1e-4, 100},
    {&OneDnnFormula::waves_scale, 1, 100},
    {&OneDnnFormula::waves_power, 1e-4, 100},
}};

// Sets step_ns, which has a closed form, and returns the squared error that remains.
double FitStepTime(std::span<const OneDnnSample> samples, OneDnnFormula& formula) {
  formula.step_ns = 1;
  double shape_squares = 0, products = 0, time_squares = 0;
  for (const OneDnnSample& sample : samples) {
    const double shape = formula.PredictNs(sample.steps, sample.waves);
    shape_squares += shape * shape;
    products += shape * sample.time_ns;
    time_squares += sample.time_ns * sample.time_ns;
  }
  const double step_ns = shape_squares > 0 ? std::clamp(products / shape_squares, 1.0, 1e5) : 1;
  formula.step_ns = step_ns;
  return time_squares - 2 * step_ns * products + step_ns * step_ns * shape_squares;
}

// Coordinate descent by factors, since the ranges span six orders of magnitude.
OneDnnFormula DescendCoefficients(std::span<const OneDnnSample> samples) {
  OneDnnFormula best;
  double lowest_error = FitStepTime(samples, best);
  double factor = 4;
  for (int sweep = 0; sweep < 100 && factor > 1.005; ++sweep) {
    bool improved = false;
    for (const auto& [coefficient, low, high] : kShapeCoefficients) {
      for (const double change : {factor, 1 / factor}) {
        OneDnnFormula trial = best;
        trial.*coefficient = std::clamp(trial.*coefficient * change, low, high);
        if (const double error = FitStepTime(samples, trial); error < lowest_error) {
          best = trial;
          lowest_error = error;
          improved = true;
          break;
        }
      }
    }
    if (!improved) factor = std::sqrt(factor);
  }
  return best;
}

}  // namespace

double OneDnnFormula::PredictNs(double steps, double waves) const {
  const double whole_waves = std::max(1.0, std::ceil(waves));
  const double last_wave = waves - (whole_waves - 1);
  return step_ns * steps * (1 + 1 / (steps_scale * std::pow(steps, steps_power))) *
         (whole_waves + last_wave * (1 - 1 / (waves_scale * std::pow(whole_waves, waves_power))));
}

OneDnnFormula FitOneDnnFormula(std::span<const OneDnnSample> samples) {
  if (samples.empty()) return {};
  const OneDnnFormula first = DescendCoefficients(samples);
  std::vector<OneDnnSample> kept(samples.begin(), samples.end());
  std::erase_if(kept, [&](const OneDnnSample& sample) {
    return first.PredictNs(sample.steps, sample.waves) > 1.25 * sample.time_ns;
  });
  return kept.empty() || kept.size() == samples.size() ? first : DescendCoefficients(kept);
}

}  // namespace planreg::internal
