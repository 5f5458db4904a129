#include "importer/writer/fit/found_family.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "importer/writer/family_compiler.h"
#include "importer/writer/fit/tiling.h"
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/variables.h"

namespace planreg::internal {
namespace {

// The work-groups that the tiled model's own parameters imply; 0 if the kernel has none of them.
double ImpliedPrograms(const schema::FamilyT& family, std::span<const double> parameters,
                       const Problem& problem) {
  const auto parameter = [&](std::string_view name) {
    const auto found = std::find(family.parameters.begin(), family.parameters.end(), name);
    return found == family.parameters.end() ? 0 : parameters[found - family.parameters.begin()];
  };
  const auto size = [&](std::string_view name) {
    const auto variable = FindVariable(family.signature, name);
    return variable ? std::max(ReadVariable(problem, variable->id), 1.0) : 0;
  };
  if (parameter("tile_m") + parameter("tile_n") == 0) return 0;
  return std::max(size("b"), 1.0) * std::max(parameter("split_k"), 1.0) *
         std::ceil(size("m") / std::max(parameter("tile_m"), 1.0)) *
         std::ceil(size("n") / std::max(parameter("tile_n"), 1.0));
}

}  // namespace

bool FindsItsTiling(const Family& family) {
  return family.record.is_external && !HasStatedCost(family) &&
         OperationNamed(family.record.signature).is_custom();
}

void JoinGroupsThatFindTilings(DraftBucket* bucket) {
  std::map<std::vector<std::string>, std::string> ids;
  std::set<std::string> used;
  for (auto& [name, kernel] : bucket->kernels) {
    const Family& family = bucket->FamilyOf(kernel);
    if (FindsItsTiling(family))
      kernel.family_id = ids.try_emplace(family.record.parameters, kernel.family_id).first->second;
    used.insert(kernel.family_id);
  }
  std::erase_if(bucket->groups, [&](const auto& entry) { return !used.contains(entry.first); });
}

std::shared_ptr<const Family> FindTiledFamily(const DraftBucket& bucket,
                                              std::span<DraftKernel* const> kernels,
                                              const std::shared_ptr<const Family>& family,
                                              const DeviceFacts& device) {
  const schema::FamilyT& record = family->record;
  std::vector<uint32_t> variables;
  for (const std::string_view name : SizeNamesOf(record.signature))
    variables.push_back(FindVariable(record.signature, std::string(kKeyPrefix).append(name))->id);
  std::map<Hash128, std::pair<uint32_t, std::vector<double>>> numbered_keys;
  for (const auto& [key, timed] : bucket.problems) {
    std::vector<double> sizes;
    sizes.reserve(variables.size());
    for (const uint32_t id : variables) sizes.push_back(ReadVariable(timed.problem, id));
    numbered_keys.try_emplace(key, numbered_keys.size(), std::move(sizes));
  }
  std::vector<TilingSample> samples;
  for (uint32_t number = 0; number < kernels.size(); ++number) {
    const std::vector<double>& parameters = kernels[number]->descriptor.parameters;
    for (const auto& [key, sample] : kernels[number]->samples) {
      const double programs =
          sample.programs > 0
              ? static_cast<double>(sample.programs)
              : ImpliedPrograms(record, parameters, bucket.problems.at(key).problem);
      const auto& [problem, sizes] = numbered_keys.at(key);
      samples.push_back({number, problem, sizes, parameters, sample.time_ns, programs});
    }
  }
  // A device that does not know its compute units counts as having one.
  const double units = device[*FindDeviceFact("compute_units")];
  constexpr double kMostUnits = 4096;
  const Tiling tiling =
      samples.empty()
          ? Tiling{.compute_units = 1}
          : FindTiling(samples, units > 1 ? static_cast<int>(std::min(units, kMostUnits)) : 0);
  Result<Family> found = CompileExternalFamily(record.signature, record.parameters, {}, tiling);
  // Only names of absurd length can take the formulas past the limits on expressions.
  return found.ok() ? std::make_shared<Family>(std::move(*found)) : family;
}

void FileGroupsByFamily(DraftBucket* bucket) {
  for (auto& [name, kernel] : bucket->kernels)
    kernel.family_id = bucket->FamilyOf(kernel).record.id;
  ByName<DraftGroup> groups;
  for (const auto& [id, group] : bucket->groups) groups.emplace(group.family->record.id, group);
  bucket->groups = std::move(groups);
}

}  // namespace planreg::internal
