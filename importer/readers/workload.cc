#include "importer/readers/workload.h"

#include "importer/readers/benchdnn/batch_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// Steps to the next combination, with the last list changing fastest. False after the last one.
bool NextCombination(const OptionLists& options, std::vector<size_t>& positions) {
  for (size_t i = positions.size(); i-- > 0;) {
    if (++positions[i] < options.lists[i].size()) return true;
    positions[i] = 0;
  }
  return false;
}

Result<std::vector<WorkloadEntry>> ExpandBatch(const Batch& batch, std::string_view source) {
  if (batch.items.empty()) return internal::Invalid("{} holds no problems", source);
  std::vector<WorkloadEntry> entries;
  entries.reserve(batch.problem_count);
  for (const auto& [options, descriptor, place] : batch.items) {
    std::vector<size_t> positions(options->lists.size());
    std::vector<internal::Option> chosen(positions.size());
    do {
      for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = options->lists[i][positions[i]];
      const auto parsed = internal::ParseProblem(options->operation, chosen, descriptor);
      if (!parsed.ok()) return AtPlace(place, parsed.status());
      entries.push_back({parsed->problem, parsed->ToString(), parsed->name, place, parsed->count,
                         AtPlace(place, parsed->refusal)});
    } while (NextCombination(*options, positions));
  }
  return entries;
}

}  // namespace

Result<std::vector<WorkloadEntry>> ReadWorkload(const std::string& path,
                                                const WorkloadDefaults& defaults) {
  PLANREG_ASSIGN(const Batch batch, ReadBatchFile(path, defaults));
  return ExpandBatch(batch, path);
}

Result<std::vector<WorkloadEntry>> ReadWorkloadText(std::string_view text, std::string_view path,
                                                    const WorkloadDefaults& defaults) {
  PLANREG_ASSIGN(const Batch batch, ReadBatchText(text, defaults, path));
  return ExpandBatch(batch, path);
}

Result<std::vector<WorkloadEntry>> ParseProblems(std::string_view argument,
                                                 const WorkloadDefaults& defaults) {
  PLANREG_ASSIGN(const Batch batch, ReadBatchText(argument, defaults));
  return ExpandBatch(batch, "the argument " + internal::Quoted(argument));
}

}  // namespace planreg::importer
