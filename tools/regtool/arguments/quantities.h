// Values of options that are more than a plain number. Views in results point into the text.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "planreg/query.h"

namespace planreg::regtool {

Result<double> ParseSeconds(std::string_view text);             // "90", "30s", "2.5m", "1h30m"
Result<uint64_t> ParseBytes(std::string_view text);             // "0", "64MiB", "1G"
Result<std::vector<Range>> ParseRanges(std::string_view text);  // "mb=1..8,ic=64..,kh=3"

}  // namespace planreg::regtool
