#pragma once

#include <optional>
#include <string>

#include "importer/readers/text/text_file.h"
#include "importer/readers/workload.h"

namespace planreg::importer {

// Counts the records of all formats in log_formats.h. Memory grows only with the number of
// different problems. Gives nothing if no line belongs to any of the formats.
Result<std::optional<Workload>> ReadLog(TextReader& lines, const std::string& path,
                                        const WorkloadOptions& options);

}  // namespace planreg::importer
