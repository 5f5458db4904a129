#include "importer/writer/fit/fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "importer/writer/fit/linear_fit.h"
#include "importer/writer/fit/portable_math.h"
#include "importer/writer/fit/residual_fit.h"
#include "importer/writer/fit/residual_inputs.h"
#include "importer/writer/fit/sample_table.h"
#include "lib/model/residual.h"

namespace planreg::internal {
namespace {

constexpr size_t kFoldCount = 4;
// A fit without a residual should be quick. From this size on, it holds out only one fold.
constexpr size_t kFewestSamplesForOneFold = 2000;
constexpr size_t kFewestSamplesForError = 4;
constexpr size_t kFewestProblemsForResidual = 16;
constexpr size_t kFewestProblemsForRanking = 8;  // The same, where the fit favours ranking.
// One suits kernels that their parameters describe well, the other kernels that are unalike.
constexpr Shrinkage kFirmShrinkage = {.strength = 0.05, .slack = 0.05};
constexpr Shrinkage kLooseShrinkage = {.strength = 0.02, .slack = 0.4};
// A residual must remove this share of the held-out loss to be worth its time in a lookup.
constexpr double kLeastResidualGain = 0.03;

// A sample as predicted by models that saw nothing of its problem.
struct HeldOutSample {
  FitSample measured;
  double linear_ratio;  // Linear over measured time.
  double correction;    // The residual's output.

  // `strength` is the share of the correction that is applied.
  double Ratio(double strength) const {
    return linear_ratio * PortableExp(strength * correction, 4);
  }
};

// From the lowest linear time up.
using HeldOutProblem = std::vector<HeldOutSample>;

// `residual` may be null.
HeldOutProblem PredictHeldOut(const SampleTable& table, const RankedProblem& problem,
                              const schema::Residual* residual) {
  HeldOutProblem samples;
  for (const SampleBlock& block : problem) {
    float times_ns[kShortlist];
    std::copy_n(block.linear_ns, kShortlist, times_ns);
    if (residual) ApplyResidual(*residual, block.features, block.kernels, block.count, times_ns);
    for (int lane = 0; lane < block.count; ++lane) {
      const double linear_ns = block.linear_ns[lane];
      const FitSample& measured = table.sample(block.rows[lane]);
      samples.push_back({.measured = measured,
                         .linear_ratio = linear_ns / measured.time_ns,
                         .correction = CorrectionFor(times_ns[lane] / linear_ns)});
    }
  }
  return samples;
}

std::vector<HeldOutProblem> CrossValidate(const SampleTable& table,
                                          std::span<const std::span<const uint32_t>> problems,
                                          size_t folds, Shrinkage shrinkage, bool with_residual) {
  std::vector<HeldOutProblem> held_out;
  for (size_t fold = 0; fold < folds; ++fold) {
    SampleRows seen, unseen;
    for (size_t i = 0; i < problems.size(); ++i) {
      SampleRows& rows = i % kFoldCount == fold ? unseen : seen;
      rows.insert(rows.end(), problems[i].begin(), problems[i].end());
    }
    if (seen.empty() || unseen.empty()) continue;

    const std::vector<LinearKernel> linear = FitLinear(table, seen, shrinkage);
    flatbuffers::FlatBufferBuilder builder;
    const schema::Residual* residual = nullptr;
    if (with_residual) {
      const schema::ResidualT trained = FitResidual(table, RankSamples(table, seen, linear));
      builder.Finish(schema::Residual::Pack(builder, &trained));
      residual = flatbuffers::GetRoot<schema::Residual>(builder.GetBufferPointer());
    }
    for (const RankedProblem& problem : RankSamples(table, unseen, linear))
      held_out.push_back(PredictHeldOut(table, problem, residual));
  }
  return held_out;
}

// Sums of logarithmic errors, over the first `depth` samples of each problem.
struct HeldOutErrors {
  double loss = 0;  // What all of a problem's samples share changes no pick, so it counts for less.
  double unshared = 0;
  size_t comparisons = 0;  // One less than the samples, for each problem.
};

HeldOutErrors SumErrors(std::span<const HeldOutProblem> problems, size_t depth, double strength) {
  HeldOutErrors sums;
  std::vector<double> errors;
  for (const HeldOutProblem& problem : problems) {
    errors.resize(std::min(problem.size(), depth));
    double mean_error = 0;
    for (size_t i = 0; i < errors.size(); ++i) {
      errors[i] = CorrectionFor(problem[i].Ratio(strength));
      mean_error += errors[i] / static_cast<double>(errors.size());
    }
    for (double error : errors) {
      sums.loss += std::abs(error - mean_error) + 0.25 * std::abs(error);
      sums.unshared += std::abs(error - mean_error);
    }
    sums.comparisons += errors.size() - 1;
  }
  return sums;
}

// Also returns the linear model's held-out predictions under the choice.
std::pair<Shrinkage, std::vector<HeldOutProblem>> ChooseShrinkage(
    const SampleTable& table, std::span<const std::span<const uint32_t>> problems, size_t folds) {
  auto firm = CrossValidate(table, problems, folds, kFirmShrinkage, /*with_residual=*/false);
  auto loose = CrossValidate(table, problems, folds, kLooseShrinkage, /*with_residual=*/false);
  if (SumErrors(loose, table.size(), 0).loss < SumErrors(firm, table.size(), 0).loss)
    return {kLooseShrinkage, std::move(loose)};
  return {kFirmShrinkage, std::move(firm)};
}

// How much of the residual's correction holds on unseen problems, from 0 to 1.
double ChooseResidualStrength(std::span<const HeldOutProblem> problems) {
  double best = 0;
  double lowest_loss = (1 - kLeastResidualGain) * SumErrors(problems, kShortlist, 0).loss;
  for (int eighths = 1; eighths <= 8; ++eighths) {
    if (const double loss = SumErrors(problems, kShortlist, eighths / 8.0).loss;
        loss < lowest_loss) {
      lowest_loss = loss;
      best = eighths / 8.0;
    }
  }
  return best;
}

class MeanRelativeError {
 public:
  void Add(double ratio) {
    sum_ += std::abs(ratio - 1);
    ++count_;
  }
  float Value() const {
    if (count_ < kFewestSamplesForError) return -1;
    return static_cast<float>(std::min(sum_ / static_cast<double>(count_), 1e30));
  }

 private:
  double sum_ = 0;
  size_t count_ = 0;
};

void RecordHeldOutErrors(std::span<const HeldOutProblem> problems, double strength, GroupFit& fit) {
  MeanRelativeError overall;
  std::vector<MeanRelativeError> by_kernel(fit.kernels.size());
  for (const HeldOutProblem& problem : problems) {
    for (const HeldOutSample& sample : problem) {
      overall.Add(sample.Ratio(strength));
      by_kernel[sample.measured.kernel].Add(sample.Ratio(strength));
      fit.held_out.emplace_back(sample.measured).time_ns *= sample.Ratio(strength);
    }
  }
  fit.held_out_error = overall.Value();
  const HeldOutErrors errors = SumErrors(problems, kShortlist, strength);
  if (errors.comparisons >= kFewestSamplesForError)
    fit.ranking_error =
        static_cast<float>(errors.unshared / static_cast<double>(errors.comparisons));
  for (size_t i = 0; i < by_kernel.size(); ++i)
    fit.kernels[i].held_out_error = by_kernel[i].Value();
}

}  // namespace

GroupFit FitGroup(const FitInput& input) {
  GroupFit fit;
  fit.kernels.resize(input.kernel_count);
  const SampleTable table(input);
  if (table.size() == 0 || input.term_count == 0) return fit;
  SampleRows rows(table.size());
  std::iota(rows.begin(), rows.end(), 0);

  const std::vector<std::span<const uint32_t>> problems = table.ByProblem(rows);
  const bool is_quick = !input.with_residual && !input.favours_ranking;
  const size_t folds = is_quick && table.size() >= kFewestSamplesForOneFold ? 1 : kFoldCount;
  auto [shrinkage, held_out] = ChooseShrinkage(table, problems, folds);
  const std::vector<LinearKernel> linear = FitLinear(table, rows, shrinkage);
  for (size_t i = 0; i < linear.size(); ++i) {
    fit.kernels[i].weights = linear[i].weights;
    fit.kernels[i].resident = table.residents()[linear[i].resident_choice];
  }

  double strength = 0;
  const size_t fewest_problems =
      input.favours_ranking ? kFewestProblemsForRanking : kFewestProblemsForResidual;
  if (input.with_residual && problems.size() >= fewest_problems) {
    held_out = CrossValidate(table, problems, folds, shrinkage, /*with_residual=*/true);
    strength = ChooseResidualStrength(held_out);
  }
  RecordHeldOutErrors(held_out, strength, fit);
  if (strength > 0) {
    fit.residual =
        std::make_unique<schema::ResidualT>(FitResidual(table, RankSamples(table, rows, linear)));
    for (float& weight : fit.residual->output_weights) weight *= static_cast<float>(strength);
    fit.residual->output_bias *= static_cast<float>(strength);
  }
  return fit;
}

}  // namespace planreg::internal
