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

std::string MissLog::ToText() const {
  std::vector<std::pair<int64_t, std::string>> lines;
  for (const Entry& entry : entries_) {
    if (!entry.is_ready.load(std::memory_order_acquire)) continue;
    // A workload file's counts stay below 2^31.
    const auto count = static_cast<int64_t>(std::clamp<uint64_t>(entry.count.load(), 1, INT32_MAX));
    lines.emplace_back(-count, entry.problem->ToString());
  }
  std::sort(lines.begin(), lines.end());
  std::string text;
  for (const auto& [negated_count, problem] : lines) {
    text += fmt::format("{}_n\"miss*{}\"\n", problem, -negated_count);
  }
  if (dropped_ > 0) text += fmt::format("# {} lookups did not fit in the log\n", dropped_.load());
  return text;
}

}  // namespace planreg::internal
