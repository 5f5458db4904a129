#include "importer/writer/fit/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/base/random.h"
#include "lib/model/residual.h"
#include "tests/importer/fit/synthetic.h"
#include "tests/support/testing.h"

namespace planreg::testing {
namespace {

using internal::FitGroup;
using internal::FitInput;
using internal::FitSample;
using internal::GroupFit;

GroupFit FitWithoutResidual(FitInput input) {
  input.with_residual = false;
  return FitGroup(input);
}

// Large tiles gain from being part empty and small ones lose, which no term can express.
double RaggedTileEffect(double tile, double fill) {
  return 1 + (tile > 96 ? -0.6 : 0.9) * (1 - fill);
}

double LinearTimeNs(const FitInput& input, const GroupFit& fit, const FitSample& sample) {
  const internal::KernelFit& kernel = fit.kernels[sample.kernel];
  std::vector<double> terms(input.term_count);
  std::vector<float> features(input.feature_count);
  input.evaluate(sample, kernel.resident, terms, features);
  double time_ns = 0;
  for (size_t i = 0; i < terms.size(); ++i) time_ns += kernel.weights.at(i) * terms[i];
  return time_ns;
}

TEST_CASE("No term of an analytic model is fitted away in favour of one that rises with it") {
  // Two passes over the data, which the samples' noise happens to tell apart.
  const auto second_pass = [](uint32_t problem) {
    return 1000.0 * problem * (1 + problem % 2 / 20.0);
  };
  FitInput input{.kernel_count = 1, .term_count = 2, .terms_are_times = true};
  for (uint32_t problem = 1; problem <= 200; ++problem)
    input.samples.push_back({0, problem, 2000.0 * problem});
  input.evaluate = [&](const FitSample& sample, int, std::span<double> terms, std::span<float>) {
    terms[0] = 1000.0 * sample.problem;
    terms[1] = second_pass(sample.problem);
  };
  const GroupFit fit = FitWithoutResidual(input);
  CHECK(fit.kernels[0].weights[1] > 0.45);
  CHECK(fit.kernels[0].held_out_error < 0.02);
}

TEST_CASE("Planted weights and residents are recovered") {
  const GroupFit fit = FitWithoutResidual(SyntheticGroup().Input(150));
  for (uint32_t kernel = 0; kernel < SyntheticGroup::kKernelCount; ++kernel) {
    CAPTURE(kernel);
    CHECK(fit.kernels[kernel].resident == SyntheticGroup::TrueResident(kernel));
    CHECK(fit.kernels[kernel].held_out_error >= 0);
    CHECK(fit.kernels[kernel].held_out_error < 0.01);
    // With one resident work-group, two terms coincide and only their sum is determined.
    if (SyntheticGroup::TrueResident(kernel) == 1) continue;
    const std::vector<double> planted = SyntheticGroup::TrueWeights(kernel);
    for (size_t term = 0; term < planted.size(); ++term)
      CHECK(std::abs(fit.kernels[kernel].weights.at(term) / planted[term] - 1) < 0.05);
  }
  CHECK(fit.residual == nullptr);
}

TEST_CASE("A sparse table is enough") {
  const SyntheticGroup group;
  CHECK(group.UnseenError(FitGroup(group.Input(100, 0.15))) < 0.03);
}

TEST_CASE("A kernel with one sample borrows its shape from the others") {
  const SyntheticGroup group;
  FitInput input = group.Input(60);
  std::erase_if(input.samples, [](const FitSample& s) { return s.kernel == 6 && s.problem > 0; });
  const GroupFit fit = FitWithoutResidual(input);
  CHECK(fit.kernels[6].held_out_error < 0);
  double error = 0;
  for (uint32_t problem = 100; problem < 200; ++problem)
    error += std::abs(LinearTimeNs(input, fit, {6, problem, 0}) / group.TimeNs(6, problem) - 1);
  CHECK(error / 100 < 0.1);
}

TEST_CASE("One sample, alone or repeated, is reproduced") {
  FitInput input = SyntheticGroup().Input(0);
  for (const size_t copies : {1, 50}) {
    input.samples.assign(copies, {2, 5, 12345});
    const GroupFit fit = FitGroup(input);
    CHECK(std::abs(LinearTimeNs(input, fit, input.samples[0]) / 12345 - 1) < 0.01);
    CHECK(fit.kernels[0].weights.empty());
    CHECK(fit.held_out_error < 0);
    CHECK(fit.residual == nullptr);
  }
}

TEST_CASE("Unusable samples change nothing") {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  FitInput input = SyntheticGroup().Input(20);
  const GroupFit clean = FitWithoutResidual(input);

  for (const double time_ns : {0.0, -5.0, kInfinity, std::nan("")})
    input.samples.push_back({1, 30, time_ns});
  input.samples.push_back({1, 31, 5000});
  input.evaluate = [inner = input.evaluate](const FitSample& sample, int resident,
                                            std::span<double> terms, std::span<float> features) {
    inner(sample, resident, terms, features);
    if (sample.problem == 31) terms[1] = std::nan("");
  };
  CHECK(FitWithoutResidual(input).kernels[1].weights == clean.kernels[1].weights);

  input.samples = {{1, 30, -1}};
  CHECK(FitGroup(input).kernels.at(1).weights.empty());
}

TEST_CASE("Wild times do not spoil the rest") {
  const SyntheticGroup group;
  FitInput input = group.Input(60);
  input.samples[100].time_ns = 1;
  input.samples[205].time_ns *= 1000;
  CHECK(group.UnseenError(FitWithoutResidual(input)) < 0.01);
}

TEST_CASE("Weights stay finite and positive for times of any size") {
  FitInput input = SyntheticGroup().Input(20);
  internal::Random random(1);
  for (FitSample& sample : input.samples) sample.time_ns = std::pow(10, random.Between(-35, 35));
  const GroupFit fit = FitGroup(input);
  for (const internal::KernelFit& kernel : fit.kernels) {
    REQUIRE(kernel.weights.size() == input.term_count);
    for (const float weight : kernel.weights) CHECK((weight > 0 && std::isfinite(weight)));
    CHECK(std::isfinite(kernel.held_out_error));
  }
}

TEST_CASE("The residual learns what the terms miss, and its error is reported truly") {
  const SyntheticGroup group(RaggedTileEffect);
  const FitInput input = group.Input(120);
  const GroupFit fit = FitGroup(input);
  REQUIRE(fit.residual != nullptr);
  RequireOk(internal::ValidateResidual(*PackedResidual(*fit.residual), input.feature_count,
                                       input.kernel_count));
  const double error = group.UnseenError(fit);
  CHECK(error < 0.5 * group.UnseenError(FitWithoutResidual(input)));
  CHECK(fit.held_out_error > 0.6 * error);
  CHECK(fit.held_out_error < 2 * error);

  // Features 0, 2 and 3 are the rows, the tile and their rounded-up quotient.
  CHECK(std::ranges::count_if(fit.residual->inputs, [](const schema::ResidualInput& fill) {
          return fill.source() == 0 && fill.divisor() == 3 && fill.quotient() == 2;
        }) == 1);
}

TEST_CASE("The residual tells kernels apart with no feature that describes them") {
  const SyntheticGroup group(RaggedTileEffect);
  FitInput input = group.Input(120);
  input.feature_count = 2;
  const GroupFit fit = FitGroup(input);
  REQUIRE(fit.residual != nullptr);
  CHECK(group.UnseenError(fit) < 0.85 * group.UnseenError(FitWithoutResidual(input)));
}

TEST_CASE("Noise gets no residual") {
  FitInput input = SyntheticGroup().Input(40);
  internal::Random random(5);
  for (FitSample& sample : input.samples) sample.time_ns *= 0.9 + 0.2 * random.Uniform();
  const GroupFit fit = FitGroup(input);
  CHECK(fit.residual == nullptr);
  CHECK(fit.held_out_error > 0.045);  // The noise alone gives 0.05.
}

TEST_CASE("The order of the samples does not change a bit, and NaN features do no harm") {
  FitInput input = SyntheticGroup(RaggedTileEffect).Input(40);
  input.evaluate = [inner = input.evaluate](const FitSample& sample, int resident,
                                            std::span<double> terms, std::span<float> features) {
    inner(sample, resident, terms, features);
    if (sample.problem % 5 == 0) features[1] = std::nanf("");
    features[4] = std::nanf("");
  };
  const GroupFit first = FitGroup(input);
  std::ranges::reverse(input.samples);
  const GroupFit second = FitGroup(input);
  for (size_t i = 0; i < first.kernels.size(); ++i)
    CHECK(first.kernels[i].weights == second.kernels[i].weights);
  REQUIRE((first.residual && second.residual));
  CHECK(PackedResidual(*first.residual).Bytes() == PackedResidual(*second.residual).Bytes());
  RequireOk(internal::ValidateResidual(*PackedResidual(*first.residual), input.feature_count,
                                       input.kernel_count));
}

}  // namespace
}  // namespace planreg::testing
