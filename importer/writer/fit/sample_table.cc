#include "importer/writer/fit/sample_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

namespace planreg::internal {
namespace {

constexpr std::array kResidentChoices = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16};

bool FitsInFloat(double x) { return std::abs(x) <= std::numeric_limits<float>::max(); }

}  // namespace

SampleTable::SampleTable(const FitInput& input)
    : input_(input),
      residents_(kResidentChoices.data(), input.uses_resident ? kResidentChoices.size() : 1) {
  std::vector<FitSample> sorted = input.samples;
  std::erase_if(sorted, [&](const FitSample& sample) {
    return sample.kernel >= input.kernel_count || !FitsInFloat(sample.time_ns) ||
           sample.time_ns < std::numeric_limits<float>::min();
  });
  std::sort(sorted.begin(), sorted.end(), [](const FitSample& a, const FitSample& b) {
    return std::tie(a.problem, a.kernel, a.time_ns) < std::tie(b.problem, b.kernel, b.time_ns);
  });

  std::vector<double> terms(residents_.size() * term_count());
  std::vector<float> features(feature_count());
  terms_.reserve(sorted.size() * terms.size());
  for (const FitSample& sample : sorted) {
    for (size_t choice = 0; choice < residents_.size(); ++choice) {
      input.evaluate(sample, residents_[choice],
                     std::span(terms).subspan(choice * term_count(), term_count()), features);
    }
    if (!std::all_of(terms.begin(), terms.end(), FitsInFloat)) continue;
    samples_.push_back(sample);
    terms_.insert(terms_.end(), terms.begin(), terms.end());
  }
}

void SampleTable::ComputeFeatures(size_t row, size_t choice, std::span<float> features) const {
  std::vector<double> terms(term_count());
  input_.evaluate(samples_[row], residents_[choice], terms, features);
}

std::vector<std::span<const uint32_t>> SampleTable::ByProblem(const SampleRows& rows) const {
  std::vector<std::span<const uint32_t>> runs;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && sample(rows[end]).problem == sample(rows[first]).problem) ++end;
    runs.emplace_back(rows.data() + first, end - first);
  }
  return runs;
}

}  // namespace planreg::internal
