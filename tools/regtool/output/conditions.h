#pragma once

#include <span>
#include <string>
#include <string_view>

#include "lib/problem/normal.h"

namespace planreg::regtool {

// An expression with its logic and its tests of traits in words. Given the bucket, a range of types
// lists only those that occur there: `a_type <= 'u8'` is "a_type is f16 or bf16" among 16-bit ones.
std::string ConditionInWords(std::string_view expression,
                             const internal::Requirements& bucket = {});

// "a, b or c"
std::string ListOfChoices(std::span<const std::string_view> choices);

}  // namespace planreg::regtool
