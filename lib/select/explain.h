#pragma once

#include "lib/select/device_index.h"

namespace planreg::internal {

Explanation ExplainChoice(const DeviceIndex& index, const Problem& problem, const Query& query);

// "active", "inactive", "untimed" or "rejected".
std::string_view StateWord(schema::State state);

}  // namespace planreg::internal
