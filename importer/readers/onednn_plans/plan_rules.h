// oneDNN's rules for a plan entry, as expressions.
#pragma once

#include <string>
#include <vector>

#include "importer/readers/onednn_plans/plan_entry.h"
#include "planreg/writer.h"

namespace planreg::importer {

// When the entry fits a problem on a device of this generation.
std::vector<std::string> PlanReqs(const PlanEntry& entry, XeGeneration device);

// What a Stream-K kernel needs besides.
std::vector<std::string> StreamKReqs(Direction direction);

// Sets the kernel's parameters and its stated cost. Entries with one direction and output layout
// get the same expressions, and so share a family.
void StatePlanCost(const PlanEntry& entry, bool is_stream_k, ExternalKernel* kernel);

}  // namespace planreg::importer
