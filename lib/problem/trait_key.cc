#include "lib/problem/trait_key.h"

#include <cstring>

#include "lib/problem/data.h"

namespace planreg::internal {

TraitKey TraitKeyOf(const Problem& problem) {
  const ProblemData& data = ProblemAccess::Data(problem);
  const char* canonical = data.canonical_bytes();
  const size_t post_op_bytes = size_t{3} * data.canonical.traits.post_op_count;
  static_assert(offsetof(NormalTraits, layouts) == 2 * sizeof(uint64_t));
  constexpr size_t kFlagsOffset = offsetof(NormalTraits, layouts) + size_t{3} * kMaxPostOps;
  static_assert(kFlagsOffset + sizeof(BatchNormFlags) <= sizeof(TraitKey));
  TraitKey key = {};
  std::memcpy(key.data(), canonical, offsetof(NormalTraits, layouts));
  if (post_op_bytes > 0) {
    std::memcpy(&key[2], canonical + data.canonical_size - post_op_bytes, post_op_bytes);
  }
  std::memcpy(reinterpret_cast<char*>(key.data()) + kFlagsOffset, &data.traits.batch_norm,
              sizeof(BatchNormFlags));
  return key;
}

}  // namespace planreg::internal
