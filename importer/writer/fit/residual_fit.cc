#include "importer/writer/fit/residual_fit.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "importer/writer/fit/network.h"
#include "importer/writer/fit/portable_math.h"
#include "lib/base/random.h"

namespace planreg::internal {
namespace {

constexpr size_t kDrawsPerProblem = 12;
constexpr size_t kDrawsPerStep = 256;
constexpr size_t kTrainingEpochs = 300;
constexpr size_t kFewestTrainingSteps = 200;
constexpr size_t kMostTrainingSteps = 5000;
constexpr float kPeakLearningRate = 0.015f;
// Errors beyond this count by their size, not by their square.
constexpr float kQuadraticCorrection = 0.05f;
// An error that all of a problem's kernels share changes no pick, so it counts for less.
constexpr float kAbsoluteErrorWeight = 0.3f;
// Against the loss on times, where the fit favours ranking.
constexpr float kPickLossWeight = 10;
// A kernel that is predicted this much slower, as a logarithm, is e times less likely to be picked.
constexpr float kPickSoftness = 0.05f;

struct TrainingExample {
  std::vector<float> inputs;
  uint32_t kernel;
  float correction;
  float slowness;  // The logarithm of its time over the problem's lowest linear time.
};

// From the lowest linear time up.
using TrainingProblem = std::vector<TrainingExample>;

TrainingProblem MakeExamples(const SampleTable& table, const RankedProblem& problem,
                             std::span<const schema::ResidualInput> inputs) {
  TrainingProblem examples;
  for (const SampleBlock& block : problem) {
    float values[kMaxResidualInputs][kShortlist];
    ComputeResidualInputs(inputs, block.features, block.linear_ns, values);
    for (int lane = 0; lane < block.count; ++lane) {
      TrainingExample& example = examples.emplace_back();
      for (size_t i = 0; i < inputs.size(); ++i) example.inputs.push_back(values[i][lane]);
      example.kernel = block.kernels[lane];
      example.correction = static_cast<float>(
          CorrectionFor(table.sample(block.rows[lane]).time_ns / block.linear_ns[lane]));
      example.slowness =
          example.correction +
          static_cast<float>(PortableLog(double{block.linear_ns[lane]} / problem[0].linear_ns[0]));
    }
  }
  return examples;
}

// Favours the front, where picks are decided. The rest still matter, because a caller's limits
// can bring any kernel into the shortlist.
size_t DrawRank(size_t count, Random& random) {
  const double u = random.Uniform();
  return static_cast<size_t>(u * u * static_cast<double>(count));
}

float RobustSlope(float error) { return std::clamp(error / kQuadraticCorrection, -1.0f, 1.0f); }

// The loss is the expected slowness of a pick, if each kernel's chance falls off exponentially with
// its predicted slowness.
void AddPickSlopes(std::span<const float> slowness, const float* errors, float* slopes) {
  constexpr float kHopeless = 30;
  float lowest = std::numeric_limits<float>::infinity();
  for (size_t i = 0; i < slowness.size(); ++i) lowest = std::min(lowest, slowness[i] + errors[i]);
  float odds[kDrawsPerProblem];
  float total = 0, expected = 0;
  for (size_t i = 0; i < slowness.size(); ++i) {
    const float gap = (slowness[i] + errors[i] - lowest) / kPickSoftness;
    odds[i] = gap < kHopeless ? static_cast<float>(PortableExp(-gap, 6)) : 0;
    total += odds[i];
    expected += odds[i] * slowness[i];
  }
  for (size_t i = 0; i < slowness.size(); ++i)
    slopes[i] +=
        kPickLossWeight * odds[i] / total * (expected / total - slowness[i]) / kPickSoftness;
}

// Adds the gradient of one problem's loss, and returns how many examples it drew.
size_t LearnFromProblem(const TrainingProblem& problem, bool favours_ranking,
                        TrainableNetwork& network, Random& random) {
  const size_t count = std::min(problem.size(), kDrawsPerProblem);
  TrainableNetwork::Pass passes[kDrawsPerProblem];
  float errors[kDrawsPerProblem] = {};
  float slowness[kDrawsPerProblem] = {};
  const float share = 1 / static_cast<float>(count);
  float mean_error = 0;
  for (size_t i = 0; i < count; ++i) {
    const TrainingExample& example = problem[DrawRank(problem.size(), random)];
    passes[i] = network.Forward(example.inputs, example.kernel);
    errors[i] = passes[i].output - example.correction;
    slowness[i] = example.slowness;
    mean_error += share * errors[i];
  }
  float mean_slope = 0;
  for (size_t i = 0; i < count; ++i) mean_slope += share * RobustSlope(errors[i] - mean_error);
  float slopes[kDrawsPerProblem] = {};
  for (size_t i = 0; i < count; ++i) {
    slopes[i] = RobustSlope(errors[i] - mean_error) - mean_slope +
                kAbsoluteErrorWeight * RobustSlope(errors[i]);
  }
  if (favours_ranking) AddPickSlopes({slowness, count}, errors, slopes);
  for (size_t i = 0; i < count; ++i) network.Backward(passes[i], slopes[i]);
  return count;
}

// A short rise, then a straight fall to zero.
float LearningRate(size_t step, size_t step_count) {
  constexpr float kWarmUpSteps = 30;
  return kPeakLearningRate * std::min(1.0f, static_cast<float>(step + 1) / kWarmUpSteps) *
         (1 - static_cast<float>(step) / static_cast<float>(step_count));
}

}  // namespace

double CorrectionFor(double factor) { return PortableLog(std::clamp(factor, 0.25, 4.0), 4); }

schema::ResidualT FitResidual(const SampleTable& table, std::span<const RankedProblem> problems) {
  schema::ResidualT residual;
  residual.inputs = ChooseResidualInputs(problems, table.feature_count(),
                                         kMaxResidualInputs - TrainableNetwork::kCodeSize);
  std::vector<TrainingProblem> training;
  size_t draws_per_epoch = 0;
  for (const RankedProblem& problem : problems) {
    training.push_back(MakeExamples(table, problem, residual.inputs));
    draws_per_epoch += std::min(training.back().size(), kDrawsPerProblem);
  }

  Random random(1);
  TrainableNetwork network(residual.inputs.size(), table.kernel_count(), random);
  const size_t step_count = std::clamp(kTrainingEpochs * draws_per_epoch / kDrawsPerStep,
                                       kFewestTrainingSteps, kMostTrainingSteps);
  for (size_t step = 0; step < step_count; ++step) {
    for (size_t draws = 0; draws < kDrawsPerStep;) {
      const TrainingProblem& problem = training[random.Between(0, std::ssize(training) - 1)];
      draws += LearnFromProblem(problem, table.favours_ranking(), network, random);
    }
    network.Step(LearningRate(step, step_count));
  }
  network.Export(residual);
  return residual;
}

}  // namespace planreg::internal
