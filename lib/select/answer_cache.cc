#include "lib/select/answer_cache.h"

#include <sys/mman.h>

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

AnswerCache::AnswerCache(size_t bytes) {
  const size_t count = std::min<size_t>(bytes / kSetBytes, UINT32_MAX);
  // Pages cost nothing until they are touched, which keeps creation quick.
  void* memory =
      mmap(nullptr, count * kSetBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  slots_ = static_cast<Slot*>(memory);
  tags_ = reinterpret_cast<uint64_t*>(slots_ + count * kWays);
  set_count_ = count;
}

AnswerCache::~AnswerCache() {
  if (slots_) munmap(slots_, set_count_ * kSetBytes);
}

inline AnswerCache::Place AnswerCache::PlaceOf(Hash128 key) const {
  constexpr uint64_t kEachTag = 0x0001'0001'0001'0001;
  // The lowest bit that this sets is in the first tag that is 0.
  const auto zero_tags = [](uint64_t word) { return (word - kEachTag) & ~word & kEachTag << 15; };
  const size_t set = ((key.high ^ key.low) >> 32) * set_count_ >> 32;
  const uint64_t tag = ((key.high ^ key.low) & 0xFFFF) | 1;
  __builtin_prefetch(&slots_[set]);  // Most keys are in the first way.
  const uint64_t tags = LoadWord(tags_[set]);
  const uint64_t matches = zero_tags(tags ^ tag * kEachTag);
  const uint64_t choices = matches != 0 ? matches : zero_tags(tags);
  // In a full set the victim depends on its tags, so that two keys do not keep evicting each other.
  const size_t way =
      choices != 0 ? std::countr_zero(choices) / 16 : (tags + tag) * 0x9E3779B97F4A7C15 >> 62;
  return {&slots_[way * set_count_ + set], matches != 0, &tags_[set],
          (tags & ~(uint64_t{0xFFFF} << 16 * way)) | tag << 16 * way};
}

bool AnswerCache::Find(Hash128 key, std::span<Candidate> candidates, Answer* answer) const {
  if (!slots_) return false;
  const Place place = PlaceOf(key);
  Slot& slot = *place.slot;
  if (!place.has_tag) {
    __builtin_prefetch(&slot, 1);  // For the Store that follows.
    return false;
  }
  const uint64_t before = LoadWord(slot.header);
  if (LoadWord(slot.key_low) != key.low || LoadWord(slot.key_high) != key.high) return false;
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

void AnswerCache::Store(Hash128 key, std::span<const Candidate> candidates, bool is_whole,
                        Answer answer) {
  if (!slots_) return;
  const Place place = PlaceOf(key);
  // A list too long to keep misses every time, and must not make threads fight over its slot.
  if (place.has_tag && candidates.size() > kMaxCandidates) return;
  Slot& slot = *place.slot;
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
  StoreWord(*place.tags, place.tags_with_key);
}

}  // namespace planreg::internal
