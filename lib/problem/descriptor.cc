#include "lib/problem/descriptor.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::internal {
namespace {

// Removes the longest prefix whose characters all pass the test, and returns it.
template <typename Test>
std::string_view TakePrefix(std::string_view& text, Test test) {
  const std::string_view prefix =
      text.substr(0, std::find_if_not(text.begin(), text.end(), test) - text.begin());
  text.remove_prefix(prefix.size());
  return prefix;
}

bool SkipPrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

Result<int64_t> TakeFieldValue(std::string_view& text, std::string_view key) {
  if (text.starts_with('-')) {
    return Invalid(
        "{} is negative; only padding and the keys of your own operations may be, in brackets as "
        "in ph(-1)",
        Quoted(key));
  }
  const bool is_negative = SkipPrefix(text, "(-");
  if (!is_negative) SkipPrefix(text, "+");
  const std::string_view digits = TakePrefix(text, IsDigit);
  if (digits.empty() || (is_negative && !SkipPrefix(text, ")"))) {
    return Invalid("{} has no number", Quoted(key));
  }
  const std::optional<int64_t> value = ToInteger(digits);
  if (!value) return Invalid("sizes overflow: {} is too large", Quoted(key));
  return is_negative ? -*value : *value;
}

}  // namespace

Result<std::vector<DescriptorField>> ParseFields(std::string_view text, std::string_view keys) {
  const std::string lower = LowerCase(text);
  std::vector<DescriptorField> fields;
  for (std::string_view rest = lower; !rest.empty(); SkipPrefix(rest, "_")) {
    const size_t column = lower.size() - rest.size() + 1;
    if (!IsLower(rest.front())) {
      return Invalid("expected a key at character {}, but found {}", column,
                     Quoted(rest.substr(0, 1)));
    }
    const std::string_view key = TakePrefix(rest, [](char c) { return IsLower(c) || c == '_'; });
    if (!keys.empty() && !HasWord(keys, key)) {
      return Invalid("unknown key {} at character {}; the keys are {}", Quoted(key), column, keys);
    }
    PLANREG_ASSIGN(const int64_t value, TakeFieldValue(rest, key));
    fields.push_back({std::string(key), value});
  }
  return fields;
}

int64_t FieldOr(std::span<const DescriptorField> fields, std::string_view key, int64_t absent) {
  for (const DescriptorField& field : fields) {
    if (field.key == key) absent = field.value;
  }
  return absent;
}

Result<std::vector<int64_t>> ParseSizes(std::string_view text) {
  const std::string lower = LowerCase(text);
  std::vector<int64_t> sizes;
  for (const std::string_view part : SplitAt(lower, 'x')) {
    const std::optional<int64_t> size = ToInteger(part);
    if (!size && !part.empty() && std::all_of(part.begin(), part.end(), IsDigit)) {
      return Invalid("sizes overflow: {} is too large", Quoted(part));
    }
    if (!size) return Invalid("expected sizes joined by x, as in 8x64, but found {}", Quoted(text));
    sizes.push_back(*size);
  }
  return sizes;
}

std::string JoinSizes(std::span<const int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : "x", size);
  return text;
}

}  // namespace planreg::internal
