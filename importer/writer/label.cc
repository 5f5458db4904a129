#include "importer/writer/label.h"

#include <fmt/core.h>

#include <algorithm>

namespace planreg::internal {

std::optional<std::string> FillLabel(std::string_view label, std::span<const std::string> names,
                                     std::span<const double> values) {
  std::string filled;
  for (size_t open; (open = label.find('{')) != label.npos;) {
    const size_t close = label.find('}', open);
    if (close == label.npos) return std::nullopt;
    filled += label.substr(0, open);
    std::string_view field = label.substr(open + 1, close - open - 1);
    label.remove_prefix(close + 1);

    const size_t colon = field.find(':');
    const std::string_view prefix = field.substr(0, colon == field.npos ? 0 : colon);
    field.remove_prefix(colon + 1);
    const size_t equals = field.find('=');
    const auto name = std::find(names.begin(), names.end(), field.substr(0, equals));
    if (name == names.end()) return std::nullopt;
    const std::string value = fmt::format("{:.0f}", values[name - names.begin()]);
    if (equals == field.npos || field.substr(equals + 1) != value) filled.append(prefix) += value;
  }
  return filled.append(label);
}

}  // namespace planreg::internal
