#include "tools/regtool/arguments/problem_arguments.h"

#include <sstream>

#include "importer/readers/benchdnn/batch_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/snapshot.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

using importer::Workload;
using importer::WorkloadEntry;

void ProblemArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"problem", &argument_, "TEXT", "An operation, then benchdnn's syntax, as one argument"},
       {"--workload", &workloads_, "FILE",
        "Problems, benchdnn batch files or commands, an ONNX model, an ONEDNN_VERBOSE log, "
        "MIOpenDriver commands or a TunableOp file"},
       {"--op", &operations_, "NAME", "The operation, where the input names none (conv)"},
       {"--dir", &defaults_.directions, "LIST", "Directions, where the input gives none"},
       {"--dt", &defaults_.types, "LIST", "Data types, where the input gives none"},
       {"--mb", &defaults_.batches, "LIST", "Batch sizes, where the input has no --mb"},
       {"--dim", &dimensions_, "NAME=LIST", "Sizes for a symbolic dimension of an ONNX model"},
       {"--profile", &profiles_, "FILE",
        "An ONNX Runtime profile of the model, for shapes and counts"}});
}

void ProblemArguments::AllowOperationsOf(const Registry& registry) {
  for (const internal::StoredBucket& bucket : RegistryAccess::Of(registry).buckets()) {
    const std::string signature = bucket.record->name()->signature()->str();
    if (const size_t end = signature.find('('); end != std::string::npos)
      AllowOperation(signature.substr(0, end));
  }
}

std::vector<std::string> ProblemArguments::InputFiles() const {
  std::vector<std::string> files = workloads_;
  files.insert(files.end(), profiles_.begin(), profiles_.end());
  return files;
}

std::vector<std::string> ProblemArguments::Operations() const {
  std::vector<std::string> names;
  std::istringstream list(operations_);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    names.push_back(name.substr(0, name.find(' ')));
  }
  return names;
}

Result<Workload> ProblemArguments::Open(bool keeps_unsupported) const {
  if (!is_given()) return internal::Invalid("give a problem, or --workload FILE");
  const std::vector<std::string> operations = Operations();
  if (operations.size() > 1)
    return internal::Invalid("--op takes a list only in a build with no workload");
  importer::WorkloadOptions options = {defaults_, {}, keeps_unsupported};
  if (!operations.empty()) options.defaults.operation = operations[0];
  PLANREG_ASSIGN(options.dimensions, importer::ParseDimensionLists(dimensions_));

  std::vector<Workload> parts;
  if (!argument_.empty()) {
    PLANREG_ASSIGN(parts.emplace_back(), importer::OpenBatch(argument_, "", options.defaults));
  }
  // One file takes all profiles. Among several, each model takes the next.
  auto profile = profiles_.begin();
  for (const std::string& path : workloads_) {
    const bool takes_all = workloads_.size() == 1 || profile == profiles_.end();
    const auto end = takes_all ? profiles_.end() : profile + 1;
    options.profiles.assign(profile, end);
    PLANREG_ASSIGN(parts.emplace_back(), importer::OpenWorkloadFile(path, options));
    if (parts.back().is_model) profile = end;
  }

  Workload whole;
  for (const Workload& part : parts) {
    std::string report;
    for (const std::string& line : part.report) report += Printable(line) + '\n';
    PrintMessage(report);
    whole.report.insert(whole.report.end(), part.report.begin(), part.report.end());
    whole.skipped.insert(whole.skipped.end(), part.skipped.begin(), part.skipped.end());
    for (const std::string& name : part.dimension_names) options.dimensions.erase(name);
  }
  if (!options.dimensions.empty()) {
    return internal::Invalid("--dim: no model has the symbolic dimension {}",
                             internal::Quoted(options.dimensions.begin()->first));
  }
  if (profile != profiles_.end()) {
    return internal::Invalid("--profile {}: no ONNX model is left for it among the workloads",
                             *profile);
  }
  whole.stream = [parts = std::move(parts),
                  keeps_unsupported](const importer::EntryVisitor& visit) {
    for (const Workload& part : parts) {
      PLANREG_TRY(part.stream([&](WorkloadEntry&& entry) {
        return keeps_unsupported || entry.unsupported.ok() ? visit(std::move(entry))
                                                           : entry.unsupported;
      }));
    }
    return Status();
  };
  return whole;
}

Result<std::vector<WorkloadEntry>> ProblemArguments::Read() const {
  PLANREG_ASSIGN(Workload workload, ReadWorkload());
  return std::move(workload.entries);
}

Result<Workload> ProblemArguments::ReadWorkload(const importer::EntryVisitor& visit) const {
  PLANREG_ASSIGN(Workload workload, Open(/*keeps_unsupported=*/false));
  PLANREG_TRY(visit ? workload.stream(visit) : workload.Collect());
  return workload;
}

}  // namespace planreg::regtool
