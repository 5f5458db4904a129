// Reads a workload in any of the formats of docs/reference/workloads.md, which it tells apart by
// content.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "importer/readers/workload.h"

namespace planreg::importer {

// For each symbolic dimension of a model, the sizes to read it with.
using DimensionLists = std::map<std::string, std::vector<int64_t>>;

struct WorkloadOptions {
  WorkloadDefaults defaults;
  DimensionLists dimensions;
  // Whether a problem of a model or log with unsupported attributes is an entry, or skipped.
  bool keeps_unsupported = false;
};

// Calls or nodes that became no problem.
struct Skipped {
  std::string name;    // The operation, as the file spells it.
  std::string reason;  // Empty if planreg has no such operation.
  std::string place;   // Of the first one.
  int64_t count = 0;
};

struct Workload {
  // In a model or log, equal problems are one entry, at the place of the first.
  std::vector<WorkloadEntry> entries;
  std::vector<Skipped> skipped;
  // For the user: what the file is, what was skipped, and which options had no effect. Empty for
  // benchdnn's syntax, where nothing is ever skipped.
  std::vector<std::string> report;
  std::vector<std::string> dimension_names;  // The names that a model's dimensions answer to.
};

// `path` may be a pipe. A file without any problem is an error.
Result<Workload> ReadWorkloadFile(const std::string& path, const WorkloadOptions& options);

// Reads arguments of the form NAME=SIZE[,SIZE...].
Result<DimensionLists> ParseDimensionLists(const std::vector<std::string>& arguments);

}  // namespace planreg::importer
