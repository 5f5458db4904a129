// What the launchers do to a program's text before and after a compiler sees it.
#pragma once

#include <string>

#include "planreg/plan.h"

namespace planreg::internal {

std::string JoinSources(const PlanStep& step);

// NVIDIA's OpenCL compiler targets sm_90 and has no way to ask for sm_90a, which wgmma needs. So
// sources hide such instructions in comments, and their steps have an option of planreg's own.
// This removes that option, and returns whether it was there.
bool TakeSm90aOption(std::string* options);

// Changes the target of PTX for sm_90, and uncovers the hidden instructions.
Result<std::string> RetargetToSm90a(std::string ptx, bool has_hidden_instructions);

}  // namespace planreg::internal
