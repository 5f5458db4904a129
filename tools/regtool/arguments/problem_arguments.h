#pragma once

#include <string>
#include <vector>

#include "importer/readers/workload.h"
#include "planreg/registry.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {

// The manual's PROBLEMS: one argument or workload files, and the options that fill their gaps.
class ProblemArguments {
 public:
  // Appends the positional argument too, so call it after adding those that come before.
  void AddTo(std::vector<Option>* options);

  bool is_given() const { return !argument_.empty() || !workloads_.empty(); }
  const std::vector<std::string>& paths() const { return workloads_; }
  // What --op lists; empty if it was not given.
  std::vector<std::string> Operations() const;
  const importer::WorkloadDefaults& defaults() const { return defaults_; }

  // Lets problems name an operation that is not built in.
  void AllowOperation(const std::string& name) { defaults_.custom_operations.push_back(name); }
  // Says, in the error for an unknown operation, which option would allow it.
  void AdviseOption(const std::string& option) {
    defaults_.unknown_operation_advice = "; one of your own needs " + option;
  }
  void AllowOperationsOf(const Registry& registry);

  // In input order. What a model or log had to skip is printed. Unsupported attributes are left for
  // the caller to see.
  Result<std::vector<importer::WorkloadEntry>> ReadAll() const;
  // The same, but an unsupported attribute is an error, or in a model or log a reason to skip.
  Result<std::vector<importer::WorkloadEntry>> Read() const;

 private:
  Result<std::vector<importer::WorkloadEntry>> ReadEntries(bool keeps_unsupported) const;

  std::string argument_;
  std::string operations_;
  std::vector<std::string> workloads_;
  std::vector<std::string> dimensions_;
  importer::WorkloadDefaults defaults_;
};

}  // namespace planreg::regtool
