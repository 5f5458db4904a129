#pragma once

#include <istream>
#include <string>

#include "importer/readers/workload.h"

namespace planreg::importer {

// Counts the layers of the model, once for each combination of its symbolic dimensions' sizes.
Result<Workload> ReadOnnxWorkload(std::istream& file, const std::string& path,
                                  const WorkloadOptions& options);

}  // namespace planreg::importer
