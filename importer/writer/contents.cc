#include "importer/writer/contents.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"
#include "lib/store/format.h"

namespace planreg::internal {
namespace {

bool IsSameCode(const Family& a, const Family& b) {
  return a.record.revision == b.record.revision && a.record.parameters == b.record.parameters;
}

bool IsSameKernel(const schema::DescriptorT& a, const schema::DescriptorT& b) {
  return std::tie(a.parameters, a.payload, a.given_reqs, a.given_workspace, a.deterministic,
                  a.any_traits) == std::tie(b.parameters, b.payload, b.given_reqs,
                                            b.given_workspace, b.deterministic, b.any_traits);
}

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

Status MergeKernel(const DraftKernel& from, DraftKernel* into) {
  if (from.family_id != into->family_id || !IsSameKernel(from.descriptor, into->descriptor)) {
    return Invalid("kernel {} has two different definitions", from.descriptor.name);
  }
  for (const auto& [key, sample] : from.samples) {
    DraftSample& kept = into->samples.try_emplace(key, sample).first->second;
    kept = std::min(kept, sample);
  }
  for (const auto& [key, failure] : from.failures) {
    auto& kept = into->failures.try_emplace(key, failure).first->second;
    kept = std::min(kept, failure);
  }
  for (const auto& [traits, problem] : from.timed_like) into->AddTimedLike(problem);
  for (const auto& extension : from.descriptor.extensions) {
    RecordExtension(*extension, &into->descriptor);
  }
  return {};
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
    if (!is_new) PLANREG_TRY(MergeKernel(kernel, &kept->second));
  }
  for (auto& [key, problem] : from.problems) into->AddProblem(std::move(problem));
  PLANREG_TRY(MergePins(from.exact_pins, &into->exact_pins));
  PLANREG_TRY(MergePins(from.range_pins, &into->range_pins));
  into->is_pruned |= from.is_pruned;
  into->needs_fit = true;
  return {};
}

}  // namespace

BucketId BucketIdOf(std::string_view device, const Requirements& requirements) {
  return BucketId(device, requirements.signature, static_cast<uint8_t>(requirements.direction),
                  requirements.a_bits, requirements.b_bits);
}

std::string ServedTraits(const Problem& problem) {
  // By MathMode. As in oneDNN, allowing bf16 or f16 also allows tf32.
  constexpr std::string_view kServedModes[] = {
      "", " && math_mode != 'strict'", " && (math_mode == 'fp_bf16' || math_mode == 'fp_any')",
      " && (math_mode == 'fp_f16' || math_mode == 'fp_any')", " && math_mode == 'fp_any'"};
  std::string text = TraitsExpression(problem, OpenLayouts::kMatchAll);
  for (size_t mode = 0; mode < kMathModeWords.size(); ++mode) {
    const std::string exact = fmt::format(" && math_mode == '{}'", kMathModeWords[mode]);
    if (const size_t at = text.find(exact); at != std::string::npos) {
      return text.replace(at, exact.size(), kServedModes[mode]);
    }
  }
  return text;
}

void DraftKernel::AddTimedLike(const DraftProblem& problem) {
  DraftProblem& kept = timed_like.try_emplace(ServedTraits(problem.problem), problem).first->second;
  if (problem.text < kept.text) kept = problem;
}

Hash128 DraftBucket::AddProblem(DraftProblem problem) {
  const Hash128 key = KeyOf(problem.problem);
  DraftProblem& kept = problems.try_emplace(key, problem).first->second;
  problem.is_exact = kept.is_exact |= problem.is_exact;
  if (problem.text < kept.text) kept = std::move(problem);
  return key;
}

void RecordExtension(const schema::ExtensionT& extension, schema::DescriptorT* descriptor) {
  auto& known = descriptor->extensions;
  const auto place = std::partition_point(
      known.begin(), known.end(), [&](const auto& entry) { return entry->name < extension.name; });
  if (place != known.end() && (*place)->name == extension.name) {
    (*place)->works &= extension.works;
    (*place)->condition = std::min((*place)->condition, extension.condition);
  } else {
    known.insert(place, std::make_unique<schema::ExtensionT>(extension));
  }
}

Status JoinDevice(const DeviceInfo& device, Contents* contents) {
  DeviceInfo& kept = contents->devices.try_emplace(device.name, device).first->second;
  if (!kept.driver.empty() && !device.driver.empty() && kept.driver != device.driver) {
    return Invalid("'{}' has timings from driver {}, which cannot be mixed with those from {}",
                   device.name, kept.driver, device.driver);
  }
  if (device.compute_units != 0 && kept.compute_units != device.compute_units) {
    if (kept.compute_units != 0) {
      return Invalid(
          "'{}' has timings from {} compute units, which cannot be mixed with those from {}",
          device.name, kept.compute_units, device.compute_units);
    }
    // Its models took it for one unit.
    for (auto& [id, bucket] : contents->buckets)
      bucket.needs_fit |= bucket.name.device == device.name;
  }
  kept.driver = std::max(kept.driver, device.driver);
  kept.vendor = std::max(kept.vendor, device.vendor);
  kept.is_gpu &= device.is_gpu;
  const auto join = [](auto* known, auto other) {
    if (*known == 0 || (other != 0 && other < *known)) *known = other;
  };
  join(&kept.compute_units, device.compute_units);
  join(&kept.max_threads, device.max_threads);
  join(&kept.max_local_bytes, device.max_local_bytes);
  join(&kept.max_buffer_bytes, device.max_buffer_bytes);
  join(&kept.launch_ns, device.launch_ns);
  join(&kept.compute_capability, device.compute_capability);
  // The fuller calibration wins. Weights belong with the one that they were fitted under.
  if (std::pair(device.calibration.size(), device.calibration) >
      std::pair(kept.calibration.size(), kept.calibration)) {
    for (auto& [id, bucket] : contents->buckets)
      bucket.needs_fit |= bucket.name.device == device.name && !kept.calibration.empty();
    kept.calibration = device.calibration;
  }
  return {};
}

void AdoptFamily(const std::shared_ptr<const Family>& family, DraftBucket* bucket) {
  const std::string& id = family->record.id;
  if (!bucket->groups.try_emplace(id, DraftGroup{family}).second || family->record.is_external) {
    return;
  }
  const auto is_outdated = [&](const Family& other) {
    return other.record.id != id && other.record.name == family->record.name;
  };
  std::erase_if(bucket->kernels, [&](const auto& entry) {
    const Family& own = bucket->FamilyOf(entry.second);
    return is_outdated(own) && !IsSameCode(own, *family);
  });
  for (auto& [name, kernel] : bucket->kernels) {
    if (is_outdated(bucket->FamilyOf(kernel))) kernel.family_id = id;
  }
  std::erase_if(bucket->groups,
                [&](const auto& entry) { return is_outdated(*entry.second.family); });
  bucket->needs_fit = true;
}

Result<Contents> MergeContents(const Contents& first, const Contents& second) {
  Contents merged = first;
  for (const auto& [name, device] : second.devices) PLANREG_TRY(JoinDevice(device, &merged));
  for (const auto& [id, bucket] : second.buckets) {
    const auto [kept, is_new] = merged.buckets.try_emplace(id, bucket);
    if (!is_new) {
      PLANREG_TRY(At(Describe(RequirementsOf(bucket.name)), MergeBucket(bucket, &kept->second)));
    }
    const DeviceInfo& earlier = second.devices.at(bucket.name.device);
    const DeviceInfo& joined = merged.devices.at(bucket.name.device);
    kept->second.needs_fit |=
        earlier.compute_units != joined.compute_units ||
        (!earlier.calibration.empty() && earlier.calibration != joined.calibration);
  }
  return merged;
}

}  // namespace planreg::internal
