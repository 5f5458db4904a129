#include "lib/select/trait_memo.h"

#include <algorithm>

namespace planreg::internal {

TraitMemo::TraitMemo(const ScalarProgram& scalars, std::span<const uint16_t> slots)
    : section_(scalars.MakeSection(slots)),
      values_(std::make_unique_for_overwrite<double[]>(kEntries * scalars.size())) {
  std::erase_if(section_, [&](const auto& step) { return scalars.VariesByShape(step.slot); });
}

void TraitMemo::Initialize(const ScalarProgram& scalars, const Problem& problem, double* slots) {
  const TraitKey key = TraitKeyOf(problem);
  size_t position = 0;
  for (; position < kEntries && entries_[position].is_ready.load(std::memory_order_acquire);
       ++position) {
    uint64_t difference = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < key.size(); ++i) difference |= key[i] ^ entries_[position].key[i];
    if (difference == 0) {
      std::copy_n(&values_[position * scalars.size()], scalars.size(), slots);
      return;
    }
  }
  scalars.Initialize(slots);
  scalars.Run(section_, problem, slots);
  if (position == kEntries || entries_[position].is_claimed.exchange(true)) return;
  entries_[position].key = key;
  std::copy_n(slots, scalars.size(), &values_[position * scalars.size()]);
  entries_[position].is_ready.store(true, std::memory_order_release);
}

}  // namespace planreg::internal
