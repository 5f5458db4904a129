#include "tools/regtool/arguments/quantities.h"

#include <algorithm>
#include <optional>
#include <span>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::regtool {
namespace {

using Unit = std::pair<std::string_view, double>;

// The sum of numbers that each have a unit. A lone number needs none.
std::optional<double> SumWithUnits(std::string_view text, std::span<const Unit> units) {
  std::string compact = internal::LowerCase(text);
  std::erase(compact, ' ');
  constexpr std::string_view kDigits = "0123456789.";
  std::optional<double> sum;
  for (std::string_view rest = compact; !rest.empty();) {
    const std::string_view digits = rest.substr(0, rest.find_first_not_of(kDigits));
    rest.remove_prefix(digits.size());
    const std::string_view name = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(name.size());
    const std::optional<double> number = internal::ToDouble(digits);
    if (name.empty() && !sum) return number;
    const auto unit = std::find_if(units.begin(), units.end(),
                                   [&](const Unit& known) { return known.first == name; });
    if (!number || unit == units.end()) return std::nullopt;
    sum = sum.value_or(0) + *number * unit->second;
  }
  return sum;
}

}  // namespace

Result<double> ParseSeconds(std::string_view text) {
  constexpr Unit kUnits[] = {{"ms", 1e-3}, {"s", 1},    {"sec", 1},
                             {"m", 60},    {"min", 60}, {"h", 3600}};
  const std::optional<double> seconds = SumWithUnits(text, kUnits);
  if (!seconds) return internal::Invalid("'{}' is not a time such as 30s, 5m or 1h30m", text);
  return *seconds;
}

Result<uint64_t> ParseBytes(std::string_view text) {
  constexpr Unit kUnits[] = {{"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},
                             {"m", 0x1p20},   {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30},
                             {"gib", 0x1p30}, {"gb", 1e9}};
  const std::optional<double> bytes = SumWithUnits(text, kUnits);
  if (!bytes || *bytes >= 0x1p63)
    return internal::Invalid("'{}' is not a size such as 4096, 64MiB or 1GB", text);
  return static_cast<uint64_t>(*bytes);
}

Result<std::vector<Range>> ParseRanges(std::string_view text) {
  std::vector<Range> ranges;
  for (const std::string_view item : internal::SplitAt(text, ',')) {
    const size_t equals = item.find('=');
    const std::string_view bounds = item.substr(equals + 1);
    const size_t dots = bounds.find("..");
    const auto bound = [&](std::string_view digits, int64_t open) {
      return digits.empty() && dots != bounds.npos ? open : internal::ToInteger(digits);
    };
    const auto low = bound(bounds.substr(0, dots), Range().low);
    const auto high = bound(bounds.substr(dots == bounds.npos ? 0 : dots + 2), Range().high);
    if (equals == item.npos || equals == 0 || !low || !high || *low > *high)
      return internal::Invalid("'{}' is not a range such as mb=1..8, ic=64.. or kh=3", item);
    ranges.push_back({item.substr(0, equals), *low, *high});
  }
  return ranges;
}

}  // namespace planreg::regtool
