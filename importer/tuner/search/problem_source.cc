#include "importer/tuner/search/problem_source.h"

#include <algorithm>
#include <cmath>

namespace planreg::importer {
namespace {

double Magnitude(int64_t size) { return std::max(std::abs(static_cast<double>(size)), 1.0); }

int64_t DrawDimension(const DimensionRange& range, internal::Random* random) {
  if (!range.values.empty()) return range.values[random->Between(0, std::ssize(range.values) - 1)];
  const int64_t shift = std::min<int64_t>(range.low - 1, 0);
  const int64_t size = random->LogUniform(range.low - shift, range.high - shift) + shift;
  // Real sizes are often round, and so are the reqs of fast kernels.
  const int64_t multiple = random->OneOf<int64_t>({1, 1, 4, 8, 32, 64});
  const int64_t round = (size + multiple - 1) / multiple * multiple;
  return size > 0 && round <= range.high ? round : size;
}

}  // namespace

const Problem& ProblemSource::Entry(const Problem& like, size_t index, bool is_ragged) {
  auto found = streams_.find({&like, is_ragged});
  if (found == streams_.end()) {
    found =
        streams_
            .emplace(std::pair(&like, is_ragged), Stream{internal::Random(2 * seed_ + is_ragged)})
            .first;
  }
  auto& [random, problems] = found->second;
  while (problems.size() <= index) {
    problems.push_back(!family_->dimension_ranges.empty() ? DrawCustom(like, is_ragged, &random)
                       : is_ragged
                           ? DrawRagged(like, &random)
                           : DrawRealistic(like, LimitsOfDraw(like, problems.size()), &random));
  }
  return problems[index];
}

// Tensor cores do ten times the work in the same time. Such problems come only once the models can
// spare the other kernels from running them.
DrawLimits ProblemSource::LimitsOfDraw(const Problem& like, size_t index) const {
  constexpr size_t kFirstLargeDraw = 96;
  const bool is_large = index >= kFirstLargeDraw && index % 3 == 0 && SuitsTensorCores(like);
  return {limits_.max_operations * (is_large ? limits_.tensor_core_gain : 1), limits_.max_bytes};
}

Problem ProblemSource::DrawCustom(const Problem& like, bool is_ragged,
                                  internal::Random* random) const {
  constexpr double kMaxRaggedElements = 1 << 18;
  const double max_product = is_ragged ? kMaxRaggedElements : limits_.max_bytes / 8;
  std::vector<Dimension> dimensions;
  double product = 1;
  for (size_t i = 0; i < family_->dimension_ranges.size(); ++i) {
    const int64_t size = DrawDimension(family_->dimension_ranges[i], random);
    dimensions.push_back({family_->spec.dimensions[i], size});
    product *= Magnitude(size);
  }
  for (int attempt = 0; product > max_product && attempt < 1000; ++attempt) {
    const size_t i = random->Between(0, std::ssize(dimensions) - 1);
    const DimensionRange& range = family_->dimension_ranges[i];
    if (!range.values.empty() || Magnitude(dimensions[i].size) == 1) continue;
    const int64_t smaller = std::clamp(dimensions[i].size / 2, range.low, range.high);
    product *= Magnitude(smaller) / Magnitude(dimensions[i].size);
    dimensions[i].size = smaller;
  }
  const Result<Problem> problem = Problem::Custom(like.operation(), dimensions, like.traits());
  return problem.ok() ? *problem : like;
}

DrawLimits LimitsFor(const DeviceInfo& device, uint64_t memory_bytes) {
  const auto units = static_cast<double>(device.compute_units);
  return {units * (device.is_gpu ? 3e8 : 1.5e7),
          std::min(units * 4e6, static_cast<double>(memory_bytes) / 64),
          device.compute_capability >= 80 ? 10.0 : 1.0};
}

}  // namespace planreg::importer
