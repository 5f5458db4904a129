#include "lib/select/miss_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/problem/normal.h"

namespace planreg::internal {

void MissLog::Add(const Problem& problem) {
  constexpr size_t kMaxProbes = 64;
  const Hash128 hash = KeyOf(problem);
  const uint64_t key = hash.low | 1;
  for (size_t probe = 0; probe < std::min(kMaxProbes, entries_.size()); ++probe) {
    Entry& entry = entries_[(hash.high % entries_.size() + probe) % entries_.size()];
    uint64_t owner = entry.key.load(std::memory_order_relaxed);
    if (owner == 0 && entry.key.compare_exchange_strong(owner, key, std::memory_order_relaxed)) {
      entry.problem = problem;
      entry.is_ready.store(true, std::memory_order_release);
    } else if (owner != key) {
      continue;
    }
    entry.count.fetch_add(1, std::memory_order_relaxed);
    return;
  }
  dropped_.fetch_add(1, std::memory_order_relaxed);
}

std::string MissesAsWorkload(std::vector<Miss> misses) {
  std::sort(misses.begin(), misses.end(), [](const Miss& a, const Miss& b) {
    return a.count != b.count ? a.count > b.count : a.problem < b.problem;
  });
  std::string text;
  // A workload file's counts stay below 2^31.
  for (const auto& [problem, count] : misses)
    text += fmt::format("{}_n\"miss*{}\"\n", problem, std::clamp<uint64_t>(count, 1, INT32_MAX));
  return text;
}

std::string MissLog::ToText() const {
  std::vector<Miss> misses;
  for (const Entry& entry : entries_) {
    if (entry.is_ready.load(std::memory_order_acquire))
      misses.push_back({entry.problem->ToString(), entry.count.load()});
  }
  std::string text = MissesAsWorkload(std::move(misses));
  if (dropped_ > 0) text += fmt::format("# {} lookups did not fit in the log\n", dropped_.load());
  return text;
}

}  // namespace planreg::internal
