#include "tests/importer/fit/synthetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "lib/base/random.h"
#include "lib/model/residual.h"

namespace planreg::testing {
namespace {

struct SyntheticPoint {
  std::array<double, SyntheticGroup::kTermCount> terms;
  std::array<float, SyntheticGroup::kFeatureCount> features;
  double tile;
  double fill;
};

double SyntheticTile(uint32_t kernel) { return 16.0 * (kernel + 1); }

SyntheticPoint MakeSyntheticPoint(uint32_t kernel, uint32_t problem, int resident) {
  static const auto sizes = [] {
    internal::Random random(7);
    std::vector<std::pair<double, double>> drawn(2 * size_t{SyntheticGroup::kFirstUnseenProblem});
    for (auto& [rows, steps] : drawn) {
      rows = static_cast<double>(random.LogUniform(20, 20000));
      steps = static_cast<double>(random.LogUniform(1, 200));
    }
    return drawn;
  }();
  const auto [rows, steps] = sizes.at(problem);
  const double tile = SyntheticTile(kernel);
  const double groups = std::ceil(rows / tile);
  const double load = std::ceil(groups / 8);
  const double waves = std::ceil(load / resident);
  return {
      .terms = {1, load * steps, waves * steps, rows},
      .features = {static_cast<float>(rows), static_cast<float>(steps), static_cast<float>(tile),
                   static_cast<float>(groups), 8, static_cast<float>(resident)},
      .tile = tile,
      .fill = rows / (groups * tile)};
}

}  // namespace

SyntheticGroup::SyntheticGroup(Distortion distortion) : distortion_(std::move(distortion)) {}

std::vector<double> SyntheticGroup::TrueWeights(uint32_t kernel) {
  const double tile = SyntheticTile(kernel);
  return {3000, 0.5 * tile, 20 * std::sqrt(tile), 1.5};
}

double SyntheticGroup::TimeNs(uint32_t kernel, uint32_t problem) const {
  const SyntheticPoint point = MakeSyntheticPoint(kernel, problem, TrueResident(kernel));
  return std::inner_product(point.terms.begin(), point.terms.end(), TrueWeights(kernel).begin(),
                            0.0) *
         distortion_(point.tile, point.fill);
}

internal::FitInput SyntheticGroup::Input(uint32_t problem_count, double density) const {
  internal::FitInput input = {.kernel_count = kKernelCount,
                              .term_count = kTermCount,
                              .feature_count = kFeatureCount,
                              .uses_resident = true};
  input.evaluate = [](const internal::FitSample& sample, int resident, std::span<double> terms,
                      std::span<float> features) {
    const SyntheticPoint point = MakeSyntheticPoint(sample.kernel, sample.problem, resident);
    std::copy(point.terms.begin(), point.terms.end(), terms.begin());
    std::copy_n(point.features.begin(), features.size(), features.begin());
  };
  internal::Random random(3);
  for (uint32_t problem = 0; problem < problem_count; ++problem)
    for (uint32_t kernel = 0; kernel < kKernelCount; ++kernel)
      if (random.Chance(density))
        input.samples.push_back({kernel, problem, TimeNs(kernel, problem)});
  return input;
}

double SyntheticGroup::UnseenError(const internal::GroupFit& fit) const {
  constexpr uint32_t kProblemCount = 200;
  std::optional<PackedResidual> residual;
  if (fit.residual) residual.emplace(*fit.residual);
  double error = 0;
  for (uint32_t problem = kFirstUnseenProblem; problem < kFirstUnseenProblem + kProblemCount;
       ++problem) {
    for (uint32_t kernel = 0; kernel < kKernelCount; ++kernel) {
      const internal::KernelFit& model = fit.kernels[kernel];
      const SyntheticPoint point = MakeSyntheticPoint(kernel, problem, model.resident);
      float times_ns[internal::kShortlist] = {static_cast<float>(std::inner_product(
          model.weights.begin(), model.weights.end(), point.terms.begin(), 0.0))};
      const uint32_t kernels[internal::kShortlist] = {kernel};
      float features[kFeatureCount][internal::kShortlist] = {};
      for (size_t i = 0; i < kFeatureCount; ++i) features[i][0] = point.features[i];
      if (residual) internal::ApplyResidual(**residual, features, kernels, 1, times_ns);
      error += std::abs(times_ns[0] / TimeNs(kernel, problem) - 1);
    }
  }
  return error / (kProblemCount * kKernelCount);
}

}  // namespace planreg::testing
