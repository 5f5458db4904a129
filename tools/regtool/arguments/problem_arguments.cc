#include "tools/regtool/arguments/problem_arguments.h"

#include <sstream>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/snapshot.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

using importer::WorkloadEntry;

void ProblemArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"problem", &argument_, "TEXT", "An operation, then benchdnn's syntax, as one argument"},
       {"--workload", &workloads_, "FILE",
        "Problems or a benchdnn batch file, an ONNX model, an ONEDNN_VERBOSE log, MIOpenDriver "
        "commands or a TunableOp file"},
       {"--op", &operations_, "NAME", "The operation, where the input names none (conv)"},
       {"--dir", &defaults_.directions, "LIST", "Directions, where the input gives none"},
       {"--dt", &defaults_.types, "LIST", "Data types, where the input gives none"},
       {"--mb", &defaults_.batches, "LIST", "Batch sizes, where the input has no --mb"},
       {"--dim", &dimensions_, "NAME=LIST", "Sizes for a symbolic dimension of an ONNX model"}});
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

Result<std::vector<WorkloadEntry>> ProblemArguments::ReadEntries(bool keeps_unsupported) const {
  if (!is_given()) return internal::Invalid("give a problem, or --workload FILE");
  const std::vector<std::string> operations = Operations();
  if (operations.size() > 1)
    return internal::Invalid("--op takes a list only in a build with no workload");
  importer::WorkloadOptions options = {defaults_, {}, keeps_unsupported};
  if (!operations.empty()) options.defaults.operation = operations[0];
  PLANREG_ASSIGN(options.dimensions, importer::ParseDimensionLists(dimensions_));

  std::vector<WorkloadEntry> entries;
  if (!argument_.empty()) {
    PLANREG_ASSIGN(entries, importer::ParseProblems(argument_, options.defaults));
  }
  importer::DimensionLists unused = options.dimensions;
  for (const std::string& path : workloads_) {
    PLANREG_ASSIGN(importer::Workload workload, importer::ReadWorkloadFile(path, options));
    std::string report;
    for (const std::string& line : workload.report) report += Printable(line) + '\n';
    PrintMessage(report);
    for (const std::string& name : workload.dimension_names) unused.erase(name);
    std::move(workload.entries.begin(), workload.entries.end(), std::back_inserter(entries));
  }
  if (!unused.empty()) {
    return internal::Invalid("--dim: no model has an input with the symbolic dimension {}",
                             internal::Quoted(unused.begin()->first));
  }
  return entries;
}

Result<std::vector<WorkloadEntry>> ProblemArguments::ReadAll() const {
  return ReadEntries(/*keeps_unsupported=*/true);
}

Result<std::vector<WorkloadEntry>> ProblemArguments::Read() const {
  PLANREG_ASSIGN(std::vector<WorkloadEntry> entries, ReadEntries(/*keeps_unsupported=*/false));
  for (const WorkloadEntry& entry : entries) PLANREG_TRY(entry.unsupported);
  return entries;
}

}  // namespace planreg::regtool
