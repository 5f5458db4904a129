#include "importer/fit/fit.h"

#include <cmath>
#include <limits>

#include "importer/fit/least_squares.h"

namespace planreg::internal {

GroupFit FitGroup(const FitInput& input) {
  std::vector<std::vector<FitSample>> by_kernel(input.kernel_count);
  for (const FitSample& sample : input.samples)
    if (sample.time_ns > 0 && std::isfinite(sample.time_ns))
      by_kernel[sample.kernel].push_back(sample);

  GroupFit fit;
  fit.kernels.resize(input.kernel_count);
  std::vector<double> terms(input.term_count);
  std::vector<float> features(input.feature_count);
  for (size_t kernel = 0; kernel < input.kernel_count; ++kernel) {
    if (by_kernel[kernel].empty()) continue;
    double lowest_loss = std::numeric_limits<double>::infinity();
    for (int resident = 1; resident <= (input.uses_resident ? 16 : 1); ++resident) {
      NonNegativeLeastSquares squares(input.term_count);
      for (const FitSample& sample : by_kernel[kernel]) {
        input.evaluate(sample, resident, terms, features);
        squares.Add(terms, sample.time_ns, 1 / (sample.time_ns * sample.time_ns));
      }
      const std::vector<double> weights = squares.Solve();
      if (const double loss = squares.Loss(weights); loss < lowest_loss) {
        lowest_loss = loss;
        fit.kernels[kernel] = {.weights = {weights.begin(), weights.end()}, .resident = resident};
      }
    }
  }
  return fit;
}

}  // namespace planreg::internal
