#pragma once

#include <cstddef>
#include <cstdint>

#include "lib/expr/columns.h"

namespace planreg::internal {

// A rough cost in the high bits and a lane in the low ones, so that integer order is rank order.
using RankKey = uint32_t;
inline constexpr RankKey kNoKey = ~RankKey{0};

// A cost that is invalid or negative ranks last.
[[gnu::always_inline]] inline RankKey MakeKey(float cost, uint32_t lane, uint32_t lane_mask) {
  const float valid_cost = cost >= 0 ? cost : std::numeric_limits<float>::infinity();
  return (std::bit_cast<uint32_t>(valid_cost) << 1 & ~lane_mask) | lane;
}

// Writes whole blocks of keys.
void MakeKeys(Column<float> costs, uint32_t first_lane, size_t count, uint32_t lane_mask,
              RankKey* keys);

// Finds up to a block of the lowest keys from `floor` on, in rising order, and returns how many.
// `count` is a whole number of blocks.
size_t FindLowest(const RankKey* keys, size_t count, RankKey floor, RankKey lowest[kBlockLanes]);

}  // namespace planreg::internal
