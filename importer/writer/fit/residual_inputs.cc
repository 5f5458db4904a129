#include "importer/writer/fit/residual_inputs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

namespace planreg::internal {
namespace {

struct InputSources {
  uint8_t source;
  uint8_t divisor = kNoDivisor;
  uint8_t quotient = kNoDivisor;
};

template <typename Predicate>
bool HoldsForAllSamples(std::span<const RankedProblem> problems, Predicate holds) {
  for (const RankedProblem& problem : problems)
    for (const SampleBlock& block : problem)
      for (int lane = 0; lane < block.count; ++lane)
        if (!holds(block, lane)) return false;
  return true;
}

bool IsRoundedUpDivision(std::span<const RankedProblem> problems, InputSources sources) {
  constexpr double kFloatSlack = 1e-6;
  bool splits = false;  // A quotient that is always 1 only says that the divisor is large.
  const bool holds = HoldsForAllSamples(problems, [&](const SampleBlock& block, int lane) {
    const double dividend = block.features[sources.source][lane];
    const double divisor = block.features[sources.divisor][lane];
    const double quotient = block.features[sources.quotient][lane];
    splits |= quotient > 1;
    return divisor * quotient >= dividend * (1 - kFloatSlack) &&
           divisor * (quotient - 1) < dividend * (dividend > 1 / kFloatSlack ? 1 + kFloatSlack : 1);
  });
  return holds && splits;
}

std::vector<InputSources> ListInputSources(std::span<const RankedProblem> problems,
                                           uint8_t feature_count) {
  std::vector<InputSources> list = {{kLinearTimeSource}};
  for (uint8_t a = 0; a < feature_count; ++a) list.push_back({a});
  for (uint8_t a = 0; a < feature_count; ++a) {
    for (uint8_t b = 0; b < feature_count; ++b) {
      for (uint8_t c = 0; c < b; ++c) {
        if (a == b || a == c) continue;
        if (IsRoundedUpDivision(problems, {a, b, c}) || IsRoundedUpDivision(problems, {a, c, b}))
          list.push_back({a, b, c});
      }
    }
  }
  return list;
}

// The lowest and highest finite value.
std::pair<float, float> RangeOfInput(std::span<const RankedProblem> problems,
                                     InputSources sources) {
  float low = std::numeric_limits<float>::max();
  float high = -low;
  HoldsForAllSamples(problems, [&](const SampleBlock& block, int lane) {
    float x = sources.source == kLinearTimeSource ? block.linear_ns[lane]
                                                  : block.features[sources.source][lane];
    if (sources.divisor != kNoDivisor)
      x /= block.features[sources.divisor][lane] * block.features[sources.quotient][lane];
    if (std::isfinite(x)) {
      low = std::min(low, x);
      high = std::max(high, x);
    }
    return true;
  });
  return {low, high};
}

std::vector<float> ValuesOfInput(std::span<const RankedProblem> problems,
                                 const schema::ResidualInput& input) {
  std::vector<float> values;
  for (const RankedProblem& problem : problems) {
    for (const SampleBlock& block : problem) {
      float row[1][kShortlist];
      ComputeResidualInputs({&input, 1}, block.features, block.linear_ns, row);
      values.insert(values.end(), row[0], row[0] + block.count);
    }
  }
  return values;
}

// Nothing if the input hardly varies.
std::optional<schema::ResidualInput> StandardiseInput(std::span<const RankedProblem> problems,
                                                      InputSources sources) {
  const auto [low, high] = RangeOfInput(problems, sources);
  if (low >= high) return std::nullopt;
  // A share lands between 1 and 2, where the logarithm is a straight line.
  const float offset = low <= 0 ? 1 - low : high <= 1.001f ? 1 : 0;
  const schema::ResidualInput raw(low, high, offset, 0, 1, sources.source, sources.divisor,
                                  sources.quotient);

  const std::vector<float> values = ValuesOfInput(problems, raw);
  const auto count = static_cast<double>(values.size());
  double mean = 0, variance = 0;
  for (float value : values) mean += value / count;
  for (float value : values) variance += (value - mean) * (value - mean) / count;
  constexpr double kOctave = 1 << 23;
  const double deviation = std::sqrt(variance);
  if (deviation < 1e-4 * kOctave) return std::nullopt;
  // The floor keeps a rare small difference from becoming a huge input.
  const double scale = 1 / std::max(deviation, 0.2 * kOctave);
  return schema::ResidualInput(low, high, offset, static_cast<float>(mean),
                               static_cast<float>(scale), sources.source, sources.divisor,
                               sources.quotient);
}

}  // namespace

std::vector<RankedProblem> RankSamples(const SampleTable& table, const SampleRows& rows,
                                       std::span<const LinearKernel> kernels) {
  std::vector<RankedProblem> problems;
  std::vector<float> features(table.feature_count());
  for (const std::span<const uint32_t> run : table.ByProblem(rows)) {
    std::vector<std::pair<float, uint32_t>> ranking;
    for (uint32_t row : run) {
      const LinearKernel& kernel = kernels[table.sample(row).kernel];
      if (!kernel.weights.empty()) ranking.emplace_back(kernel.PredictNs(table, row), row);
    }
    if (ranking.empty()) continue;
    std::sort(ranking.begin(), ranking.end());

    RankedProblem& problem = problems.emplace_back();
    for (const auto& [linear_ns, row] : ranking) {
      if (problem.empty() || problem.back().count == kShortlist) problem.emplace_back();
      SampleBlock& block = problem.back();
      const int lane = block.count++;
      block.rows[lane] = row;
      block.kernels[lane] = table.sample(row).kernel;
      block.linear_ns[lane] = linear_ns;
      table.ComputeFeatures(row, kernels[block.kernels[lane]].resident_choice, features);
      for (size_t i = 0; i < features.size() && i < kMaxFeatures; ++i)
        block.features[i][lane] = features[i];
    }
  }
  return problems;
}

std::vector<schema::ResidualInput> ChooseResidualInputs(std::span<const RankedProblem> problems,
                                                        size_t feature_count, size_t limit) {
  std::vector<schema::ResidualInput> inputs;
  std::vector<std::vector<float>> chosen_values;
  const auto usable_features = static_cast<uint8_t>(std::min<size_t>(feature_count, kMaxFeatures));
  for (const InputSources sources : ListInputSources(problems, usable_features)) {
    if (inputs.size() == limit) break;
    const std::optional<schema::ResidualInput> input = StandardiseInput(problems, sources);
    if (!input) continue;
    // Features coincide where a parameter keeps its default, and a copy would only cost time.
    std::vector<float> values = ValuesOfInput(problems, *input);
    if (std::find(chosen_values.begin(), chosen_values.end(), values) != chosen_values.end())
      continue;
    inputs.push_back(*input);
    chosen_values.push_back(std::move(values));
  }
  return inputs;
}

}  // namespace planreg::internal
