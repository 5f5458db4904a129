#pragma once

#include <string>

#include "planreg/plan.h"

namespace planreg::internal {

// PlanStep::BuildOptions, into memory that the caller reuses.
void WriteBuildOptions(const PlanStep& step, std::string* text);

}  // namespace planreg::internal
