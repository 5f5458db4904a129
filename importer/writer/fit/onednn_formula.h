#pragma once

#include <span>

namespace planreg::internal {

struct OneDnnSample {
  double steps;  // Of the reduction loop in one work-group; at least 1.
  double waves;  // Work-groups over those that the device holds at once; not rounded.
  double time_ns;
};

// The time model of oneDNN's convolution planner for data-parallel kernels, kept as a baseline.
// The defaults are its starting values.
struct OneDnnFormula {
  double step_ns = 1000;
  double steps_scale = 1;
  double steps_power = 1;
  double waves_scale = 2;
  double waves_power = 1;

  double PredictNs(double steps, double waves) const;
};

// Fits one kernel by least squares on raw times, within oneDNN's ranges. As in oneDNN, samples
// overestimated by more than a quarter are then dropped and the fit is repeated.
OneDnnFormula FitOneDnnFormula(std::span<const OneDnnSample> samples);

}  // namespace planreg::internal
