#include "importer/tuner/search/neighbours.h"

#include <algorithm>
#include <limits>
#include <set>

namespace planreg::importer {
namespace {

constexpr int kProposals = 4000;

int64_t RankOf(const std::vector<int64_t>& choices, int64_t value) {
  return std::count_if(choices.begin(), choices.end(),
                       [&](int64_t choice) { return choice < value; });
}

int64_t RankDistance(const ParameterSpace& space, const ParameterValues& a,
                     const ParameterValues& b) {
  int64_t distance = 0;
  for (size_t i = 0; i < space.size(); ++i)
    distance += std::abs(RankOf(space[i], a[i]) - RankOf(space[i], b[i]));
  return distance;
}

// Redraws a few values of a good point, and all that the space does not allow. Constraints often
// tie parameters together, so changing one at a time would get stuck.
ParameterValues Mutate(const ParameterSpace& space, std::span<const ParameterValues> best,
                       internal::Random* random) {
  ParameterValues values =
      best.empty() ? ParameterValues(space.size()) : best[random->Between(0, std::ssize(best) - 1)];
  const double rate =
      best.empty() ? 1 : random->OneOf({1.0, 2.0, 4.0, 16.0}) / static_cast<double>(space.size());
  for (size_t i = 0; i < space.size(); ++i) {
    if (random->Chance(rate) || std::count(space[i].begin(), space[i].end(), values[i]) == 0) {
      values[i] = space[i][random->Between(0, std::ssize(space[i]) - 1)];
    }
  }
  return values;
}

}  // namespace

bool Contains(const ParameterSpace& space, const ParameterValues& values) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (std::count(space[i].begin(), space[i].end(), values[i]) == 0) return false;
  }
  return true;
}

std::vector<ParameterValues> ProposeNear(const ParameterSpace& space,
                                         std::span<const ParameterValues> best,
                                         internal::Random* random) {
  double size = 1;
  for (const std::vector<int64_t>& choices : space) size *= static_cast<double>(choices.size());
  std::set<ParameterValues> points;
  if (size <= kProposals) {
    const std::vector<ParameterValues> all = *Enumerate({&space, 1});
    points.insert(all.begin(), all.end());
  }
  for (int i = 0; size > kProposals && i < kProposals; ++i)
    points.insert(Mutate(space, best, random));

  std::vector<std::pair<double, const ParameterValues*>> ranked;
  for (const ParameterValues& point : points) {
    int64_t distance = best.empty() ? 0 : std::numeric_limits<int32_t>::max();
    for (const ParameterValues& good : best)
      distance = std::min(distance, RankDistance(space, point, good));
    ranked.emplace_back(static_cast<double>(distance) + random->Uniform(), &point);
  }
  std::sort(ranked.begin(), ranked.end(),
            [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<ParameterValues> proposals;
  proposals.reserve(ranked.size());
  for (const auto& [distance, point] : ranked) proposals.push_back(*point);
  return proposals;
}

}  // namespace planreg::importer
