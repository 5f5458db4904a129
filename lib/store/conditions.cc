#include "lib/store/conditions.h"

#include <fmt/core.h>

#include <algorithm>

#include "lib/problem/words.h"

namespace planreg::internal {

std::string ReqOfFailedExtension(std::string_view condition) {
  return fmt::format("!({})", condition);
}

const schema::Extension* ExtensionBehind(const schema::Expression& req,
                                         const schema::Descriptor& descriptor) {
  for (const schema::Extension* extension : Items(descriptor.extensions())) {
    if (!extension->works() &&
        View(req.text()) == ReqOfFailedExtension(View(extension->condition()))) {
      return extension;
    }
  }
  return nullptr;
}

std::string DescribeFailedExtension(std::string_view name, std::string_view condition) {
  // The types of src, wei and dst stand in quotes, for each combination that was tried.
  const std::vector<std::string_view> parts = SplitAt(condition, '\'');
  std::string types;
  for (size_t i = 1; name == kUntriedTypes && i + 4 < parts.size(); i += 6) {
    types += fmt::format("{}{}", types.empty() ? "" : ", ", parts[i]);
    if (parts[i] != parts[i + 2] || parts[i] != parts[i + 4])
      types += fmt::format(":{}:{}", parts[i + 2], parts[i + 4]);
  }
  return types.empty() ? fmt::format("failed its check with {}", name)
                       : "was checked only for " + types;
}

std::string_view RangesOfPin(std::string_view condition) {
  return condition.substr(0, condition.find(" && (direction"));
}

long double ShareOfPin(std::string_view condition) {
  constexpr long double kAllSizes = 0x1p53L;
  const std::vector<std::string_view> words = SplitWords(RangesOfPin(condition));
  long double share = 1;
  for (size_t i = 0; i + 6 < words.size(); i += 8) {
    const long double low = ToInteger(words[i + 2]).value_or(0);
    const long double high = ToInteger(words[i + 6]).value_or(INT64_MAX);
    share *= std::clamp(high - low + 1, 0.0L, kAllSizes) / kAllSizes;
  }
  return share;
}

}  // namespace planreg::internal
