#pragma once

#include <optional>
#include <string>

#include "importer/readers/text/line_reader.h"
#include "importer/readers/workload_file.h"

namespace planreg::importer {

// Counts the records of all formats in log_formats.h. Memory grows only with the number of
// different problems. Gives nothing if no line belongs to any of the formats.
Result<std::optional<Workload>> ReadLog(LineReader& lines, const std::string& path,
                                        const WorkloadOptions& options);

}  // namespace planreg::importer
