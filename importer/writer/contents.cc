#include "importer/writer/contents.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/trait_words.h"
#include "lib/problem/variables.h"
#include "lib/store/format.h"

namespace planreg::internal {

bool IsSameCode(const Family& a, const Family& b) {
  return a.record.revision == b.record.revision && a.record.parameters == b.record.parameters;
}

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

DraftSample JoinSamples(const DraftSample& a, const DraftSample& b) {
  DraftSample joined = std::min(a, b);
  joined.programs = std::max(a.programs, b.programs);
  return joined;
}

DraftFailure JoinFailures(const DraftFailure& a, const DraftFailure& b) {
  const auto order = [](const DraftFailure& failure) {
    return std::pair(failure.first == schema::FailureKind::CutShort, failure);
  };
  return order(a) < order(b) ? a : b;
}

bool DraftKernel::CannotRun(Hash128 problem) const {
  const auto found = failures.find(problem);
  return found != failures.end() && found->second.first == schema::FailureKind::CannotRun;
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

void DraftBucket::DropUnused() {
  const auto is_used = [this](const auto& uses) {
    return std::any_of(kernels.begin(), kernels.end(),
                       [&](const auto& entry) { return uses(entry.second); });
  };
  std::erase_if(groups, [&](const auto& group) {
    return !is_used([&](const DraftKernel& kernel) { return kernel.family_id == group.first; });
  });
  std::erase_if(problems, [&](const auto& problem) {
    return !is_used([&](const DraftKernel& kernel) {
      return kernel.samples.contains(problem.first) || kernel.failures.contains(problem.first);
    });
  });
}

Status Contents::CheckHasDevice(std::string_view name) const {
  if (devices.contains(name)) return {};
  return Error(StatusCode::kUnknownDevice, "device '{}' was not added", name);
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

}  // namespace planreg::internal
