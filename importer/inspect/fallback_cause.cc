#include "importer/inspect/fallback_cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace planreg::importer {
namespace {

// Below both, a launch costs about as much as the work, whatever the kernel.
constexpr double kSizeableOperations = 1e8;
constexpr double kSizeableBytes = 1e7;
constexpr size_t kFamiliesNamed = 2;

// A kernel's obstacle is the first req that it fails, and is often only that it is a variant for
// other layouts. The kernel that gets furthest tells what stops the family as a whole.
size_t ReqsPassed(const schema::FamilyT& family, std::string_view obstacle) {
  if (obstacle.empty()) return SIZE_MAX;
  const auto failed = std::ranges::find_if(
      family.reqs, [&](const auto& req) { return obstacle.starts_with("needs " + req->text); });
  return static_cast<size_t>(failed - family.reqs.begin());
}

}  // namespace

FallbackCauses::FallbackCauses(std::span<const Registry> layers, const Selector& selector)
    : selector_(selector) {
  for (const Registry& layer : layers) {
    for (const internal::StoredBucket& bucket : RegistryAccess::Of(layer).buckets()) {
      for (size_t i = 0; i < bucket.families.size(); ++i) {
        const schema::FamilyT& family = bucket.families[i]->record;
        families_.try_emplace(family.name, &family);
        if (!family.is_fallback) continue;
        for (const auto* kernel : internal::Items(bucket.record->groups()->Get(i)->descriptors()))
          fallbacks_.insert(internal::View(kernel->name()));
      }
    }
  }
}

std::string FallbackCauses::Find(const Problem& problem, const Candidate& pick,
                                 const Query& query) const {
  if (pick.source == Source::kPinned || !fallbacks_.contains(pick.kernel) ||
      (problem.OperationCount() < kSizeableOperations && problem.ByteCount() < kSizeableBytes))
    return {};
  const Explanation explanation = selector_.Explain(problem, query);
  std::map<std::string_view, std::vector<std::string_view>> obstacles;  // By family.
  for (const KernelExplanation& kernel : explanation.kernels) {
    if (kernel.state == "active" && !fallbacks_.contains(kernel.kernel))
      obstacles[kernel.family].push_back(kernel.obstacle);
  }
  std::vector<std::string> causes;
  while (!obstacles.empty() && causes.size() < kFamiliesNamed) {
    const auto largest = obstacles.extract(
        std::ranges::max_element(obstacles, {}, [](const auto& own) { return own.second.size(); }));
    const std::string_view nearest =
        std::ranges::max(largest.mapped(), {}, [&](std::string_view obstacle) {
          return ReqsPassed(*families_.at(largest.key()), obstacle);
        });
    causes.push_back(
        fmt::format("{} {}", largest.key(), nearest.empty() ? "fits, but is slower" : nearest));
  }
  return causes.empty() ? "no tuned kernel is active for such problems"
                        : fmt::format("{}", fmt::join(causes, "; "));
}

}  // namespace planreg::importer
