#include "tools/regtool/problem_arguments.h"

#include <sstream>

#include "lib/base/error.h"
#include "lib/store/snapshot.h"

namespace planreg::regtool {

using importer::WorkloadEntry;

void ProblemArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"problem", &argument_, "TEXT", "An operation, then benchdnn's syntax, as one argument"},
       {"--workload", &workloads_, "FILE", "Problems, one a line, or a benchdnn batch file"},
       {"--op", &operations_, "NAME", "The operation, where the input names none (conv)"},
       {"--dir", &defaults_.directions, "LIST", "Directions, where the input gives none"},
       {"--dt", &defaults_.types, "LIST", "Data types, where the input gives none"},
       {"--mb", &defaults_.batches, "LIST", "Batch sizes, where the input has no --mb"}});
}

void ProblemArguments::AllowOperationsOf(const Registry& registry) {
  for (const internal::StoredBucket& bucket : RegistryAccess::Of(registry).buckets()) {
    const std::string signature = bucket.record->name()->signature()->str();
    if (const size_t end = signature.find('('); end != std::string::npos)
      AllowOperation(signature.substr(0, end));
  }
}

std::vector<std::string> ProblemArguments::Operations() const {
  std::vector<std::string> names;
  std::istringstream list(operations_);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    names.push_back(name.substr(0, name.find(' ')));
  }
  return names;
}

Result<std::vector<WorkloadEntry>> ProblemArguments::ReadAll() const {
  if (!is_given()) return internal::Invalid("give a problem, or --workload FILE");
  const std::vector<std::string> operations = Operations();
  if (operations.size() > 1)
    return internal::Invalid("--op takes a list only in a build with no workload");
  importer::WorkloadDefaults defaults = defaults_;
  if (!operations.empty()) defaults.operation = operations[0];
  std::vector<WorkloadEntry> entries;
  if (!argument_.empty()) {
    PLANREG_ASSIGN(entries, importer::ParseProblems(argument_, defaults));
  }
  for (const std::string& path : workloads_) {
    PLANREG_ASSIGN(std::vector<WorkloadEntry> more, importer::ReadWorkload(path, defaults));
    std::move(more.begin(), more.end(), std::back_inserter(entries));
  }
  return entries;
}

Result<std::vector<WorkloadEntry>> ProblemArguments::Read() const {
  PLANREG_ASSIGN(std::vector<WorkloadEntry> entries, ReadAll());
  for (const WorkloadEntry& entry : entries) PLANREG_TRY(entry.unsupported);
  return entries;
}

}  // namespace planreg::regtool
