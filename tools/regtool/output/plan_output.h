// Plans and explanations, for people and as JSON.
#pragma once

#include <span>

#include "planreg/plan.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

// `step_ns`, if given, has a time for each step.
void PrintPlan(const Plan& plan, std::span<const double> step_ns = {});
Json PlanToJson(const Plan& plan, std::span<const double> step_ns = {});

Json ConfigurationToJson(const Configuration& configuration);

// The first `detailed` kernels that fit are shown term by term, and the others on one line each.
void PrintExplanation(const Explanation& explanation, size_t detailed);
Json ExplanationToJson(const Explanation& explanation);

}  // namespace planreg::regtool
