// Workloads: lists of problems, models and logs. docs/reference/workloads.md gives the formats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/problem.h"

namespace planreg::importer {

inline constexpr size_t kMaxWorkloadProblems = 1'000'000;
inline constexpr size_t kMaxIncludeDepth = 32;
inline constexpr size_t kMaxIncludes = 10'000;

// What a file leaves out. An option in the file wins, and an operation that has no such option
// ignores the default.
struct WorkloadDefaults {
  std::string operation = "conv";
  // Comma lists for --dir, --dt and --mb, as typed. Empty is benchdnn's default. As in benchdnn,
  // --mb replaces the batch that a descriptor gives.
  std::string directions;
  std::string types;
  std::string batches;
  std::vector<std::string> options;            // Further ones, such as "--stag=axb".
  std::vector<std::string> custom_operations;  // Any other unknown operation is an error.
  std::string unknown_operation_advice;        // The end of that error's message.
};

struct WorkloadEntry {
  Problem problem;    // Without the unsupported options.
  std::string text;   // Canonical, with them.
  std::string name;   // May be empty.
  std::string place;  // "file:line"; empty for an argument.
  int64_t count = 1;
  Status unsupported;  // ok, or kUnsupported with the place and the options' names.
};

// For each symbolic dimension of a model, the sizes to read it with.
using DimensionLists = std::map<std::string, std::vector<int64_t>>;

struct WorkloadOptions {
  WorkloadDefaults defaults;
  DimensionLists dimensions;
  // Whether a problem of a model or log with unsupported attributes is an entry, or skipped.
  bool keeps_unsupported = false;
  std::vector<std::string> profiles;  // ONNX Runtime's, for a model.
};

// Calls or nodes that became no problem.
struct Skipped {
  std::string name;    // The operation, as the file spells it.
  std::string reason;  // Empty for a light operation, such as Cast. Others are work not costed.
  std::string place;   // Of the first one.
  int64_t count = 0;
};

using EntryVisitor = std::function<Status(WorkloadEntry&&)>;

struct Workload {
  std::vector<WorkloadEntry> entries;  // Empty until Collect.
  std::vector<Skipped> skipped;
  // For the user: what the file is, what was skipped, and which options had no effect. Empty for
  // an ordinary list.
  std::vector<std::string> report;
  std::vector<std::string> dimension_names;  // The names that a model's dimensions answer to.
  bool is_model = false;
  // Makes the entries one at a time, in input order, up to the first failure. A list has one for
  // each combination of its comma lists. In a model or log, equal problems are one entry, at the
  // place of the first.
  std::function<Status(const EntryVisitor&)> stream;

  Status Collect();
};

// Tells the formats apart by content. `path` may be a pipe. A file without any problem is an error.
Result<Workload> OpenWorkloadFile(const std::string& path, const WorkloadOptions& options);
// The same, with the entries collected.
Result<Workload> ReadWorkloadFile(const std::string& path, const WorkloadOptions& options);

// Reads a list that is given as one argument.
Result<std::vector<WorkloadEntry>> ParseProblems(std::string_view argument,
                                                 const WorkloadDefaults& defaults);

// Reads arguments of the form NAME=SIZE[,SIZE...].
Result<DimensionLists> ParseDimensionLists(const std::vector<std::string>& arguments);

}  // namespace planreg::importer
