#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace planreg::internal {

struct Hash128 {
  uint64_t high = 0;
  uint64_t low = 0;

  friend auto operator<=>(const Hash128&, const Hash128&) = default;
};

// XXH3-128 with seed 0. Stored keys depend on it.
Hash128 HashBytes(std::string_view bytes);

// The same hash, of the pieces that `next` gives before its first empty one.
Hash128 HashPieces(const std::function<std::string_view()>& next);

// 32 lower-case hexadecimal digits.
std::string ToHex(Hash128 hash);

}  // namespace planreg::internal
