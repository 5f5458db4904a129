#pragma once

#include <regex.h>

#include <memory>
#include <string>

#include "planreg/status.h"

namespace planreg::importer {

// Compiles the value of benchdnn's --match. A pattern that could take very long is refused.
Result<std::shared_ptr<regex_t>> CompilePattern(const std::string& pattern);

}  // namespace planreg::importer
