#pragma once

#include <string>

#include "planreg/family_spec.h"

namespace planreg::internal {

// Checks all of a family but its expressions, and returns its operation's signature.
Result<std::string> CheckFamilySpec(const FamilySpec& spec);

}  // namespace planreg::internal
