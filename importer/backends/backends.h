// The only way from the rest of the project to the code of a backend.
#pragma once

#include "importer/tuner/device/backend.h"

namespace planreg::importer {

// The first is the default.
std::span<const Backend> Backends();
Result<const Backend*> FindBackend(std::string_view name);

}  // namespace planreg::importer
