#pragma once

#include <cstdint>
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

  // Takes at most `bytes`. With too few for a set, it remembers nothing.
  explicit AnswerCache(size_t bytes);
  ~AnswerCache();
  AnswerCache(const AnswerCache&) = delete;
  AnswerCache& operator=(const AnswerCache&) = delete;

  // Fills in all but the kernel names, if enough of the answer is known to fill `candidates`.
  bool Find(Hash128 key, std::span<Candidate> candidates, Answer* answer) const;
  // `is_whole` says that there are no further candidates.
  void Store(Hash128 key, std::span<const Candidate> candidates, bool is_whole, Answer answer);

 private:
  // A sequence lock: `header` is odd during a write, and changes with each.
  struct alignas(64) Slot {
    uint64_t header;
    uint64_t key_high;
    uint64_t key_low;
    uint64_t candidates[kMaxCandidates][2];
  };

  // The slot that has the key's tag, or else the one that the key would replace.
  struct Place {
    Slot* slot;
    bool has_tag;
    uint64_t* tags;
    uint64_t tags_with_key;
  };
  Place PlaceOf(Hash128 key) const;

  // A key may be in any of a set's four slots. One word for each set holds a 16-bit tag for each,
  // so that a miss reads no slot. Tags are only hints.
  static constexpr size_t kWays = 4;
  static constexpr size_t kSetBytes = kWays * sizeof(Slot) + sizeof(uint64_t);
  Slot* slots_ = nullptr;
  uint64_t* tags_ = nullptr;
  size_t set_count_ = 0;
};

}  // namespace planreg::internal
