// Workloads: lists of problems, as lines of their own or as benchdnn batch files.
// docs/reference/problems.md gives the syntax.
#pragma once

#include <cstddef>
#include <cstdint>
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

// Entries come in input order, one for each combination of the comma lists, and are never merged.
// Input without any problem is an error.
Result<std::vector<WorkloadEntry>> ReadWorkload(const std::string& path,
                                                const WorkloadDefaults& defaults);
Result<std::vector<WorkloadEntry>> ReadWorkloadText(std::string_view text, std::string_view path,
                                                    const WorkloadDefaults& defaults);
Result<std::vector<WorkloadEntry>> ParseProblems(std::string_view argument,
                                                 const WorkloadDefaults& defaults);

}  // namespace planreg::importer
