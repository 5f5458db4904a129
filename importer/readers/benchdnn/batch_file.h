// Lists of problems: lines of their own, benchdnn's batch files, and its commands.
#pragma once

#include <string>
#include <string_view>

#include "importer/readers/workload.h"

namespace planreg::importer {

// Finds which options are in force for which descriptor. Descriptors are parsed only as they are
// streamed, so input that is past a limit is refused quickly. `path` is empty for an argument.
Result<Workload> OpenBatch(std::string_view text, const std::string& path,
                           const WorkloadDefaults& defaults);

// Whether any line is one that a list could hold, or the text has no words at all.
bool ResemblesBatch(std::string_view text, const WorkloadDefaults& defaults);

}  // namespace planreg::importer
