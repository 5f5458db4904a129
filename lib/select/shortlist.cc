#include "lib/select/shortlist.h"

#include "lib/base/cpu.h"
#include "lib/base/vectors.h"

namespace planreg::internal {
namespace {

// Eight lists of eight keys. A list runs across the vectors, in one lane.
using KeyLists = EightUnsigned[kBlockLanes];

template <int... kFirsts, int... kSeconds>
[[gnu::always_inline]] inline void OrderPairs(KeyLists& lists,
                                              std::integer_sequence<int, kFirsts...> /*firsts*/,
                                              std::integer_sequence<int, kSeconds...> /*seconds*/) {
  EightUnsigned lower;
  ((lower = lists[kFirsts] < lists[kSeconds] ? lists[kFirsts] : lists[kSeconds],
    lists[kSeconds] = lists[kFirsts] < lists[kSeconds] ? lists[kSeconds] : lists[kFirsts],
    lists[kFirsts] = lower),
   ...);
}

// A sorting network of 19 comparisons.
[[gnu::always_inline]] inline void SortLists(KeyLists& lists) {
  OrderPairs(lists,
             std::integer_sequence<int, 0, 1, 4, 5, 0, 1, 2, 3, 0, 2, 4, 6, 2, 3, 1, 3, 1, 3, 5>(),
             std::integer_sequence<int, 2, 3, 6, 7, 4, 5, 6, 7, 1, 3, 5, 7, 4, 5, 4, 6, 2, 4, 6>());
}

// Leaves in each sorted list the lowest of its own keys and the other's, by a bitonic merge.
[[gnu::always_inline]] inline void KeepLowest(KeyLists& lists, const KeyLists& others) {
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlockLanes; ++i) {
    lists[i] = lists[i] < others[kBlockLanes - 1 - i] ? lists[i] : others[kBlockLanes - 1 - i];
  }
  OrderPairs(lists, std::integer_sequence<int, 0, 1, 2, 3, 0, 1, 4, 5, 0, 2, 4, 6>(),
             std::integer_sequence<int, 4, 5, 6, 7, 2, 3, 6, 7, 1, 3, 5, 7>());
}

template <int... kPartners>
[[gnu::always_inline]] inline void KeepLowestOfPartners(KeyLists& lists) {
  KeyLists partners;
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlockLanes; ++i) Shuffle<kPartners...>(partners[i], lists[i], lists[i]);
  KeepLowest(lists, partners);
}

// Keys are taken less the floor, so that unsigned wrap-around puts those below it last.
[[gnu::always_inline]] inline size_t FindLowestIn(const RankKey* keys, size_t count, RankKey floor,
                                                  RankKey* lowest) {
  KeyLists best;
#pragma GCC unroll 8
  for (EightUnsigned& row : best) row = ~EightUnsigned{};
  for (size_t next = 0; next < count;) {
    KeyLists more;
#pragma GCC unroll 8
    for (EightUnsigned& row : more) {
      row = ~EightUnsigned{};
      if (next < count) LoadVector(row, keys + next);
      row -= floor;
      next += kBlockLanes;
    }
    SortLists(more);
    KeepLowest(best, more);
  }
  KeepLowestOfPartners<1, 0, 3, 2, 5, 4, 7, 6>(best);
  KeepLowestOfPartners<2, 3, 0, 1, 6, 7, 4, 5>(best);
  KeepLowestOfPartners<4, 5, 6, 7, 0, 1, 2, 3>(best);
  size_t found = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlockLanes; ++i) {
    lowest[i] = best[i][0] + floor;
    found += best[i][0] < kNoKey - floor ? 1 : 0;
  }
  return found;
}

[[gnu::always_inline]] inline void MakeKeysIn(Column<float> costs, uint32_t first_lane,
                                              size_t count, uint32_t lane_mask,
                                              RankKey* __restrict keys) {
  for (size_t block = 0; block * kBlockLanes < count; ++block, keys += kBlockLanes) {
    const float* values = costs.block(block);
    const uint32_t start = first_lane + block * kBlockLanes;
#pragma omp simd
    for (uint32_t i = 0; i < kBlockLanes; ++i) keys[i] = MakeKey(values[i], start + i, lane_mask);
  }
}

}  // namespace

void MakeKeys(Column<float> costs, uint32_t first_lane, size_t count, uint32_t lane_mask,
              RankKey* keys) {
  Vectorised<MakeKeysIn>::Run(costs, first_lane, count, lane_mask, keys);
}

size_t FindLowest(const RankKey* keys, size_t count, RankKey floor, RankKey lowest[kBlockLanes]) {
  return Vectorised<FindLowestIn>::Run(keys, count, floor, lowest);
}

}  // namespace planreg::internal
