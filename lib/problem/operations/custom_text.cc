// The keys of a custom operation as text.
#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/operations/custom.h"
#include "lib/problem/words.h"

namespace planreg::internal {

Result<Problem> ParseCustom(const ShapeText& text, const Traits& traits) {
  std::vector<ProblemKey> keys;
  if (text.descriptor.find('=') == std::string_view::npos) {
    PLANREG_ASSIGN(const std::vector<DescriptorField> fields, ParseFields(text.descriptor, ""));
    keys.reserve(fields.size());
    for (const DescriptorField& field : fields) keys.push_back({field.key, field.value});
    return Problem::FromKeys(text.operation, keys, traits);
  }
  for (const std::string_view word : SplitWords(text.descriptor)) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals >= word.size() - 1) {
      return Invalid("expected name=value, with no spaces around the =, but found {}",
                     Quoted(word));
    }
    keys.push_back({.name = word.substr(0, equals), .label = word.substr(equals + 1)});
  }
  return Problem::FromKeys(text.operation, keys, traits);
}

std::string PrintCustom(const ProblemData& data) {
  std::string text;
  for (const auto& [name, size, label] : CustomKeys(data)) {
    const std::string value = label.empty() ? std::to_string(size) : std::string(label);
    text += !data.is_wide ? fmt::format("{}{}", name, value)
                          : fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  }
  return text;
}

}  // namespace planreg::internal
