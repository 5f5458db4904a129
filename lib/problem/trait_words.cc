#include "lib/problem/trait_words.h"

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg {

std::string_view ToString(DataType type) {
  return type == DataType::kNone ? "undef" : internal::WordFor(internal::kTypeWords, type);
}

std::string_view ToString(Direction direction) {
  constexpr std::array<std::string_view, 5> kWords = {"FWD_I", "FWD_D", "BWD_D", "BWD_W", "BWD_DW"};
  return internal::WordFor(kWords, direction);
}

std::string_view ToString(MathMode mode) {
  constexpr std::array<std::string_view, 5> kWords = {"strict", "tf32", "bf16", "f16", "any"};
  return internal::WordFor(kWords, mode);
}

Result<DataType> internal::ParseDataType(std::string_view word) {
  const std::string lower = LowerCase(word);
  if (lower == "undef") return DataType::kNone;
  if (const auto type = ValueFor<DataType>(kTypeWords, lower)) return *type;
  return Invalid("unknown data type {}; the usual ones are f32, f16, bf16, s8, u8 and s32",
                 Quoted(word));
}

}  // namespace planreg
