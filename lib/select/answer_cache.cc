#include "lib/select/answer_cache.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace planreg::internal {
namespace {

struct SlotHeader {
  uint32_t sequence;
  uint16_t bucket;
  uint8_t count;
  uint8_t flags;
};
enum SlotFlag : uint8_t {
  kWholeAnswer = 1,
  kIgnoredKernel = 2,
  kIgnoredParameters = 4,
  kIgnoredPin = 8,
  kIgnoredBan = 16,
};

int PackIgnored(Ignored ignored) {
  return ignored.kernel * kIgnoredKernel | ignored.parameters * kIgnoredParameters |
         ignored.pin * kIgnoredPin | ignored.ban * kIgnoredBan;
}

Ignored UnpackIgnored(uint8_t flags) {
  return {(flags & kIgnoredKernel) != 0, (flags & kIgnoredParameters) != 0,
          (flags & kIgnoredPin) != 0, (flags & kIgnoredBan) != 0};
}

struct PackedCandidate {
  float time_ns;
  uint32_t handle_and_source;
};
constexpr int kSourceShift = 30;

// Acquiring every word orders it before the header's second read, with no fence.
uint64_t LoadWord(uint64_t& word) { return std::atomic_ref(word).load(std::memory_order_acquire); }
void StoreWord(uint64_t& word, uint64_t value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

}  // namespace

AnswerCache::AnswerCache(size_t bytes) : memory_(nullptr, &std::free) {
  const size_t count = std::bit_floor(bytes / sizeof(Slot));
  if (count == 0) return;
  // Untouched pages of calloc's cost nothing, which keeps creation quick.
  memory_.reset(std::calloc(count, sizeof(Slot)));
  slots_ = static_cast<Slot*>(memory_.get());
  mask_ = count - 1;
}

bool AnswerCache::Find(Hash128 key, std::span<Candidate> candidates, Answer* answer) const {
  if (!slots_) return false;
  for (const uint64_t hash : {key.high, key.low}) {
    Slot& slot = SlotFor(hash);
    const uint64_t before = LoadWord(slot.header);
    if (LoadWord(slot.key_low) != key.low || LoadWord(slot.key_high) != key.high) continue;
    const auto header = std::bit_cast<SlotHeader>(before);
    if (header.sequence % 2 != 0 || header.count == 0) return false;
    if (header.count < candidates.size() && !(header.flags & kWholeAnswer)) return false;
    const size_t count = std::min<size_t>(header.count, candidates.size());
    for (size_t i = 0; i < count; ++i) {
      const auto packed = std::bit_cast<PackedCandidate>(LoadWord(slot.candidates[i][0]));
      candidates[i].time_ns = packed.time_ns;
      candidates[i].handle = packed.handle_and_source & ((1u << kSourceShift) - 1);
      candidates[i].source = static_cast<Source>(packed.handle_and_source >> kSourceShift);
      candidates[i].workspace_bytes = LoadWord(slot.candidates[i][1]);
    }
    *answer = {count, header.bucket, UnpackIgnored(header.flags)};
    return LoadWord(slot.header) == before;
  }
  return false;
}

void AnswerCache::Store(Hash128 key, std::span<const Candidate> candidates, bool is_whole,
                        Answer answer) {
  if (!slots_) return;
  Slot* choices[] = {&SlotFor(key.high), &SlotFor(key.low)};
  // Its own slot is best, then an empty one. Otherwise the choice changes with each write.
  const auto preference = [&](Slot* slot) {
    return LoadWord(slot->key_low) == key.low ? 2 : LoadWord(slot->header) == 0 ? 1 : 0;
  };
  const int lead = preference(choices[1]) - preference(choices[0]);
  const uint64_t writes = (LoadWord(choices[0]->header) + LoadWord(choices[1]->header)) / 2;
  Slot& slot = *choices[lead != 0 ? lead > 0 : writes % 2];

  uint64_t before = LoadWord(slot.header);
  if (before % 2 != 0 ||
      !std::atomic_ref(slot.header)
           .compare_exchange_strong(before, before + 1, std::memory_order_acquire)) {
    return;
  }
  const size_t count = std::min(candidates.size(), kMaxCandidates);
  StoreWord(slot.key_high, key.high);
  StoreWord(slot.key_low, key.low);
  for (size_t i = 0; i < count; ++i) {
    const Candidate& candidate = candidates[i];
    const PackedCandidate packed{
        static_cast<float>(candidate.time_ns),
        candidate.handle | uint32_t{static_cast<uint8_t>(candidate.source)} << kSourceShift};
    StoreWord(slot.candidates[i][0], std::bit_cast<uint64_t>(packed));
    StoreWord(slot.candidates[i][1], candidate.workspace_bytes);
  }
  const int flags =
      (is_whole && count == candidates.size()) * kWholeAnswer | PackIgnored(answer.ignored);
  const SlotHeader header{static_cast<uint32_t>(before) + 2, answer.bucket,
                          static_cast<uint8_t>(count), static_cast<uint8_t>(flags)};
  StoreWord(slot.header, std::bit_cast<uint64_t>(header));
}

}  // namespace planreg::internal
