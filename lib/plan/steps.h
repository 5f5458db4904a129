#pragma once

#include <span>

#include "lib/plan/resolve.h"

namespace planreg::internal {

// Appends the family's steps that apply, given the values of its plan_slice. Fails where a size or
// an argument is out of range, which means that the family's reqs are too loose.
Status AppendSteps(const Family& family, const double* values,
                   std::span<const PlanData::Binding> bindings, bool once, PlanData* plan);

// Points each step at its lists, which no longer move.
void LinkSteps(PlanData* plan);

}  // namespace planreg::internal
