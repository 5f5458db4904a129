#include "importer/writer/merge/merge.h"

#include <algorithm>

#include "importer/writer/family_compiler.h"
#include "lib/base/error.h"
#include "lib/store/parameters.h"

namespace planreg::internal {
namespace {

// Makes both buckets use one record for each family name.
Status ReconcileFamilies(DraftBucket* into, DraftBucket* from) {
  std::vector<std::pair<std::shared_ptr<const Family>, DraftBucket*>> adoptions;
  for (const auto& [id, group] : into->groups) {
    for (const auto& [other_id, other] : from->groups) {
      const schema::FamilyT& record = group.family->record;
      if (id == other_id || record.is_external || record.name != other.family->record.name)
        continue;
      if (!IsSameCode(*group.family, *other.family)) {
        return Invalid("family {} has revision {} in one registry and {} in the other", record.name,
                       record.revision, other.family->record.revision);
      }
      adoptions.emplace_back(id < other_id ? group.family : other.family,
                             id < other_id ? from : into);
    }
  }
  for (const auto& [family, bucket] : adoptions) AdoptFamily(family, bucket);
  return {};
}

// Of two spellings of one kernel's parameters, the greater is kept. It says no less.
auto SpellingOf(const DraftKernel& kernel) {
  std::vector<std::pair<std::string_view, schema::ValueType>> names;
  for (const auto& parameter : kernel.descriptor.typed_parameters)
    names.emplace_back(parameter->name, parameter->type);
  return std::tuple(names.size(), names, std::string_view(kernel.family_id));
}

void MergeKernel(DraftKernel from, DraftKernel* into) {
  if (SpellingOf(from) > SpellingOf(*into)) std::swap(from, *into);
  for (const auto& [key, sample] : from.samples) {
    DraftSample& kept = into->samples.try_emplace(key, sample).first->second;
    kept = JoinSamples(kept, sample);
  }
  for (const auto& [key, failure] : from.failures) {
    DraftFailure& kept = into->failures.try_emplace(key, failure).first->second;
    kept = JoinFailures(kept, failure);
  }
  for (const auto& [traits, problem] : from.timed_like) into->AddTimedLike(problem);
  for (const auto& extension : from.descriptor.extensions) {
    RecordExtension(*extension, &into->descriptor);
  }
}

Status MergePins(const ByName<DraftPin>& from, ByName<DraftPin>* into) {
  for (const auto& [key, pin] : from) {
    DraftPin& kept = into->try_emplace(key, pin).first->second;
    if (kept.kernel != pin.kernel) {
      return Invalid("'{}' is pinned to both {} and {}", pin.problem, kept.kernel, pin.kernel);
    }
    kept.problem = std::min(kept.problem, pin.problem);
  }
  return {};
}

Status MergeBucket(DraftBucket from, DraftBucket* into) {
  PLANREG_TRY(ReconcileFamilies(into, &from));
  into->groups.insert(from.groups.begin(), from.groups.end());
  for (const auto& [name, kernel] : from.kernels) {
    const auto [kept, is_new] = into->kernels.try_emplace(name, kernel);
    if (is_new) continue;
    if (!HaveSameDefinition(from, kernel, *into, kept->second))
      return Invalid("kernel {} has two different definitions", name);
    MergeKernel(kernel, &kept->second);
  }
  for (auto& [key, problem] : from.problems) into->AddProblem(std::move(problem));
  PLANREG_TRY(MergePins(from.exact_pins, &into->exact_pins));
  PLANREG_TRY(MergePins(from.range_pins, &into->range_pins));
  into->is_pruned |= from.is_pruned;
  into->keeps_fewest |= from.keeps_fewest;
  if (into->max_kernels == 0 || (from.max_kernels != 0 && from.max_kernels < into->max_kernels))
    into->max_kernels = from.max_kernels;
  into->needs_fit = true;
  into->safe_expression_count = 0;
  return {};
}

// Removes from `older` what `newer` has too.
void MakeWayFor(const DraftBucket& newer, DraftBucket* older, UpdateSummary* summary) {
  for (const auto& [name, kernel] : newer.kernels) {
    const auto found = older->kernels.find(name);
    if (found == older->kernels.end()) continue;
    DraftKernel& old = found->second;
    if (!HaveSameDefinition(*older, old, newer, kernel)) {
      summary->replaced += old.samples.size() + old.failures.size();
      older->kernels.erase(found);
      continue;
    }
    const auto forget = [&](const auto& results) {
      for (const auto& [key, result] : results)
        summary->replaced += old.samples.erase(key) + old.failures.erase(key);
    };
    forget(kernel.samples);
    forget(kernel.failures);
  }
  for (const auto& [key, pin] : newer.exact_pins) older->exact_pins.erase(key);
  for (const auto& [key, pin] : newer.range_pins) older->range_pins.erase(key);
  if (!newer.needs_fit && !newer.kernels.empty()) older->CopyPruning(newer);
  older->DropUnused();
}

void CountTimingsWithNoEffect(const DraftBucket& newer, const DraftBucket& older,
                              UpdateSummary* summary) {
  for (const auto& [name, kernel] : newer.kernels) {
    const auto old = older.kernels.find(name);
    if (old == older.kernels.end()) continue;
    for (const auto& [key, sample] : kernel.samples) {
      const bool has_failed = old->second.CannotRun(key);
      const auto kept = old->second.samples.find(key);
      const bool is_lower =
          kept != old->second.samples.end() && kept->second.time_ns < sample.time_ns;
      if (!(has_failed || is_lower) || summary->lower_kept++ > 0) continue;
      summary->first_lower_kept = fmt::format(
          "{} on '{}': {} was kept, not {} ns", name, newer.problems.at(key).text,
          has_failed ? "its failure" : fmt::format("{} ns", kept->second.time_ns), sample.time_ns);
    }
  }
}

}  // namespace

bool HaveSameDefinition(const DraftBucket& bucket, const DraftKernel& kernel,
                        const DraftBucket& other_bucket, const DraftKernel& other) {
  const Family& family = bucket.FamilyOf(kernel);
  const Family& other_family = other_bucket.FamilyOf(other);
  const auto rest_of = [](const schema::DescriptorT& descriptor) {
    return std::tie(descriptor.payload, descriptor.given_reqs, descriptor.given_workspace,
                    descriptor.deterministic, descriptor.any_traits);
  };
  // The id also covers the terms of the cost, which define a kernel only if they were stated.
  return (HasStatedCost(family) ? kernel.family_id == other.family_id
                                : family.record.revision == other_family.record.revision) &&
         rest_of(kernel.descriptor) == rest_of(other.descriptor) &&
         AreSameParameters(ParametersOf(family, kernel.descriptor),
                           ParametersOf(other_family, other.descriptor));
}

Result<Contents> MergeContents(Contents first, const Contents& second) {
  Contents merged = std::move(first);
  for (const auto& [key, text] : second.notes) {
    if (merged.notes.try_emplace(key, text).first->second != text)
      return Invalid("{} has two different notes for '{}'", key.second, key.first);
  }
  for (const auto& [name, device] : second.devices) PLANREG_TRY(JoinDevice(device, &merged));
  for (const auto& [id, bucket] : second.buckets) {
    const auto [kept, is_new] = merged.buckets.try_emplace(id, bucket);
    if (!is_new) {
      PLANREG_TRY(At(Describe(RequirementsOf(bucket.name)), MergeBucket(bucket, &kept->second)));
    }
    if (kept->second.needs_fit) PLANREG_TRY(CountOperations(kept->second).status());
    const DeviceInfo& earlier = second.devices.at(bucket.name.device);
    const DeviceInfo& joined = merged.devices.at(bucket.name.device);
    kept->second.needs_fit |=
        earlier.compute_units != joined.compute_units ||
        (!earlier.calibration.empty() && earlier.calibration != joined.calibration);
  }
  return merged;
}

Result<Contents> UpdateContents(Contents older, const Contents& newer, const UpdateOptions& options,
                                UpdateSummary* summary) {
  for (const auto& [id, bucket] : newer.buckets) {
    const auto found = older.buckets.find(id);
    if (found == older.buckets.end()) continue;
    if (options.replace) MakeWayFor(bucket, &found->second, summary);
    CountTimingsWithNoEffect(bucket, found->second, summary);
  }
  for (const auto& [key, text] : newer.notes) {
    if (options.replace) older.notes.erase(key);
  }
  return MergeContents(std::move(older), newer);
}

}  // namespace planreg::internal
