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
  // Those and the profiles, which no output may overwrite.
  std::vector<std::string> InputFiles() const;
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

  // All inputs as one, in order, to be streamed. What a model or log had to skip is printed. Unless
  // kept, an unsupported attribute is an error, or in a model or log a reason to skip.
  Result<importer::Workload> Open(bool keeps_unsupported) const;
  // The entries, none of them unsupported.
  Result<std::vector<importer::WorkloadEntry>> Read() const;
  // Like Read, with what was skipped. Given a visitor, it hands that the entries one at a time, and
  // keeps none. Limits are checked before the first.
  Result<importer::Workload> ReadWorkload(const importer::EntryVisitor& visit = {}) const;

 private:
  std::string argument_;
  std::string operations_;
  std::vector<std::string> workloads_;
  std::vector<std::string> dimensions_;
  std::vector<std::string> profiles_;
  importer::WorkloadDefaults defaults_;
};

}  // namespace planreg::regtool
