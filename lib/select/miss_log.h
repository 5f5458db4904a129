#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "planreg/problem.h"

namespace planreg::internal {

struct Miss {
  std::string problem;
  uint64_t count = 0;
};

// A workload file, most frequent problem first.
std::string MissesAsWorkload(std::vector<Miss> misses);

// Counts distinct problems in fixed memory, from any thread, without waiting. Once it is full, new
// problems are only counted as dropped.
class MissLog {
 public:
  explicit MissLog(size_t capacity) : entries_(capacity) {}

  bool is_enabled() const { return !entries_.empty(); }
  void Add(const Problem& problem);

  std::string ToText() const;

 private:
  struct Entry {
    std::atomic<uint64_t> key{0};  // Claims the entry.
    std::atomic<uint64_t> count{0};
    std::atomic<bool> is_ready{false};  // Publishes `problem`.
    std::optional<Problem> problem;
  };

  std::vector<Entry> entries_;
  std::atomic<uint64_t> dropped_{0};
};

}  // namespace planreg::internal
