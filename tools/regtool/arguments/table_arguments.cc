#include "tools/regtool/arguments/table_arguments.h"

#include <map>
#include <set>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/output/timing_warnings.h"

namespace planreg::regtool {
namespace {

void AdoptStoredNames(const importer::RegistryView& stored, std::vector<ExternalKernel>& kernels) {
  std::map<std::string, std::set<std::string_view>> spellings;
  for (const importer::BucketView& bucket : stored.buckets) {
    for (const auto& [name, kernel] : bucket.kernels)
      spellings[internal::LowerCase(name)].insert(name);
  }
  // Text values that differ only in case make different kernels.
  std::map<std::string, int> uses;
  for (const ExternalKernel& kernel : kernels) ++uses[internal::LowerCase(kernel.name)];
  for (ExternalKernel& kernel : kernels) {
    const std::string folded = internal::LowerCase(kernel.name);
    if (uses[folded] == 1 && spellings[folded].size() == 1)
      kernel.name = *spellings[folded].begin();
  }
}

}  // namespace

void TableArguments::AddTo(std::vector<Option>* options) {
  options->insert(
      options->end(),
      {{"--operation", &operation_, "NAME", "With --keys: the operation that a table is of"},
       {"--keys", &keys_, "LIST",
        "The table's columns that make the problem; the others are parameters"}});
}

Result<importer::TimingTable> TableArguments::Read(const std::string& path,
                                                   const importer::RegistryView* stored) const {
  if (operation_.empty() != keys_.empty()) {
    return internal::Invalid(
        "give --operation and --keys together, as in --operation gemm --keys M,N,K");
  }
  importer::TableKeys keys = {operation_};
  if (is_given()) {
    for (const std::string_view key : internal::SplitAt(keys_, ',')) {
      keys.names.emplace_back(internal::TrimSpace(key));
      if (keys.names.back().empty()) return internal::Invalid("--keys has an empty name");
    }
  }
  PLANREG_ASSIGN(importer::TimingTable table, importer::ReadTimingTable(path, keys));
  WarnOfTable(table, path);
  if (is_given() && stored != nullptr) AdoptStoredNames(*stored, table.kernels);
  return table;
}

}  // namespace planreg::regtool
