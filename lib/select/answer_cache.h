#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "lib/base/hash.h"
#include "planreg/query.h"

namespace planreg::internal {

// Remembers recent answers in fixed memory. No call waits: a slot that another thread is writing
// reads as a miss, and is not written.
class AnswerCache {
 public:
  static constexpr size_t kMaxCandidates = 6;

  struct Answer {
    size_t count = 0;
    uint16_t bucket = 0;
    Ignored ignored;
  };

  // Takes at most `bytes`. With too few for a slot, it remembers nothing.
  explicit AnswerCache(size_t bytes);

  // Fills in all but the kernel names, if enough of the answer is known to fill `candidates`.
  bool Find(Hash128 key, std::span<Candidate> candidates, Answer* answer) const;
  // `is_whole` says that there are no further candidates.
  void Store(Hash128 key, std::span<const Candidate> candidates, bool is_whole, Answer answer);

 private:
  // A sequence lock: `header` is odd during a write, and changes with each.
  struct Slot {
    uint64_t header;
    uint64_t key_high;
    uint64_t key_low;
    uint64_t candidates[kMaxCandidates][2];
    uint64_t unused;
  };

  // A key may be in either of two slots, which makes a working set rarely evict itself.
  Slot& SlotFor(uint64_t hash) const { return slots_[hash & mask_]; }

  std::unique_ptr<void, decltype(&std::free)> memory_;
  Slot* slots_ = nullptr;
  uint64_t mask_ = 0;
};

}  // namespace planreg::internal
