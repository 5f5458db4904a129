// A family's label: text with fields. "{band}" stands for that parameter's value, and
// "{_g:band=1}" for "_g" and the value, or for nothing where the value is 1.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace planreg::internal {

// Nothing if a field is malformed or names no parameter.
std::optional<std::string> FillLabel(std::string_view label, std::span<const std::string> names,
                                     std::span<const double> values);

}  // namespace planreg::internal
