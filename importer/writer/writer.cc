#include "planreg/writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "importer/writer/bucket_program.h"
#include "importer/writer/contents.h"
#include "importer/writer/document.h"
#include "importer/writer/external_kernel.h"
#include "importer/writer/family_compiler.h"
#include "importer/writer/merge/merge.h"
#include "importer/writer/output_file.h"
#include "importer/writer/rewrite_lock.h"
#include "lib/problem/variables.h"

namespace planreg {

using namespace internal;

namespace {

static_assert(static_cast<int>(Failure::kCutShort) ==
              static_cast<int>(schema::FailureKind::CutShort));

Result<DraftBucket*> BucketFor(Contents* contents, std::string_view device,
                               const Problem& problem) {
  PLANREG_TRY(contents->CheckHasDevice(device));
  const auto [entry, is_new] =
      contents->buckets.try_emplace(BucketIdOf(device, RequirementsOf(problem)));
  schema::BucketNameT& name = entry->second.name;
  if (is_new)
    std::tie(name.device, name.signature, name.direction, name.a_bits, name.b_bits) = entry->first;
  return &entry->second;
}

std::string RequirementsText(const DraftBucket& bucket) {
  return Describe(RequirementsOf(bucket.name));
}

struct KernelPlace {
  DraftBucket* bucket;
  DraftKernel* kernel;
};

Result<KernelPlace> FindKernel(Contents* contents, std::string_view device, std::string_view name,
                               const Problem& problem) {
  PLANREG_ASSIGN(DraftBucket * bucket, BucketFor(contents, device, problem));
  const auto known = bucket->kernels.find(name);
  ByName<DeclaredKernel>& declared = contents->external_kernels[std::string(device)];
  if (const auto external = declared.find(name);
      external != declared.end() &&
      (known == bucket->kernels.end() ||
       !external->second.placed_in.contains(RequirementsText(*bucket)))) {
    PLANREG_ASSIGN(DraftKernel * kernel,
                   At(fmt::format("kernel {}", name),
                      PlaceExternalKernel(external->second, contents, bucket)));
    external->second.placed_in.insert(RequirementsText(*bucket));
    bucket->needs_fit = true;
    return KernelPlace{bucket, kernel};
  }
  if (known == bucket->kernels.end()) {
    return Error(StatusCode::kNotFound, "kernel {} was not added for {} on '{}'", name,
                 RequirementsText(*bucket), device);
  }
  return KernelPlace{bucket, &known->second};
}

Status RecordFailure(Contents* contents, std::string_view device, std::string_view kernel,
                     const Problem& problem, const DraftFailure& failure) {
  PLANREG_ASSIGN(const KernelPlace place, FindKernel(contents, device, kernel, problem));
  const Hash128 key = place.bucket->AddProblem({problem, problem.ToString()});
  const auto [kept, is_new] = place.kernel->failures.try_emplace(key, failure);
  const DraftFailure joined = JoinFailures(kept->second, failure);
  place.bucket->needs_fit |= is_new || joined != kept->second;
  kept->second = joined;
  return {};
}

Result<std::string> PinCondition(const Problem& problem, std::span<const Range> ranges) {
  std::vector<std::string> parts;
  for (const Range& range : ranges) {
    if (!FindVariable(RequirementsOf(problem).signature, range.variable)) {
      return Invalid("{} has no variable '{}'", problem.operation(), range.variable);
    }
    if (range.low > range.high) return Invalid("the range of {} is empty", range.variable);
    constexpr int64_t kLargest = (int64_t{1} << 53) - 1;
    parts.push_back(fmt::format("{0} >= {1} && {0} <= {2}", range.variable,
                                std::clamp(range.low, -kLargest, kLargest),
                                std::clamp(range.high, -kLargest, kLargest)));
  }
  std::sort(parts.begin(), parts.end());
  return fmt::format("{} && ({})", fmt::join(parts, " && "), TraitsExpression(problem));
}

}  // namespace

Writer::Writer() : contents_(std::make_unique<Contents>()) {}
Writer::~Writer() = default;
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;

Result<Writer> Writer::Open(const std::string& path) {
  PLANREG_ASSIGN(Registry registry, Registry::Open(path));
  Writer writer;
  PLANREG_ASSIGN(
      *writer.contents_,
      At(RegistryAccess::Of(registry).catalog().pack() ? path : path + ": damaged registry",
         Decode(RegistryAccess::Of(registry))));
  writer.contents_->origin = {FollowLinks(path), std::move(registry)};
  return writer;
}

Result<Writer> Writer::Edit(const std::string& path, const WaitNotice& on_wait) {
  PLANREG_ASSIGN(auto lock, RewriteLock::Take(path, on_wait));
  PLANREG_ASSIGN(Writer writer, OpenOrStart(path));
  writer.contents_->origin.path = FollowLinks(path);
  writer.lock_ = std::move(lock);
  return writer;
}

Status Writer::AddDevice(const DeviceInfo& device) {
  if (device.name.empty()) return Invalid("a device needs a name");
  if (!(device.launch_ns >= 0 && std::isfinite(device.launch_ns))) {
    return Invalid("the launch time of '{}' is {}", device.name, device.launch_ns);
  }
  for (const auto& [name, value] : device.calibration) {
    if (FindDeviceFact(name) < kFirstCalibratedFact || !(value > 0 && std::isfinite(value))) {
      return Invalid(
          "the calibration of '{}' has {} = {}: expected a known name and a positive value",
          device.name, name, value);
    }
  }
  return JoinDevice(device, contents_.get());
}

Status Writer::AddKernel(std::string_view device, const ExternalKernel& kernel) {
  PLANREG_TRY(contents_->CheckHasDevice(device));
  PLANREG_ASSIGN(contents_->external_kernels[std::string(device)][kernel.name],
                 At("kernel " + kernel.name, DeclareKernel(kernel)));
  return {};
}

Status Writer::AddKernel(std::string_view device, const ExternalKernel& kernel,
                         const Problem& like) {
  ByName<DeclaredKernel>& declared = contents_->external_kernels[std::string(device)];
  auto earlier = declared.extract(kernel.name);
  Status status = AddKernel(device, kernel);
  if (status.ok()) status = FindKernel(contents_.get(), device, kernel.name, like).status();
  if (!status.ok()) {
    declared.erase(kernel.name);
    declared.insert(std::move(earlier));
  }
  return status;
}

Result<std::string> Writer::AddFamily(const FamilySpec& family) {
  PLANREG_ASSIGN(Family compiled, CompileFamily(family));
  std::string revision = compiled.record.revision;
  contents_->families[family.name] = std::make_shared<Family>(std::move(compiled));
  return revision;
}

Result<std::string> Writer::AddDescriptor(std::string_view device, const Problem& like,
                                          std::string_view family_name,
                                          std::span<const int64_t> values) {
  const auto found = contents_->families.find(family_name);
  if (found == contents_->families.end()) {
    return Error(StatusCode::kNotFound, "family {} was not added", family_name);
  }
  const Family& family = *found->second;
  if (family.record.signature != RequirementsOf(like).signature ||
      family.record.parameters.size() != values.size()) {
    return Invalid("family {} is for {} and has {} parameters", family_name,
                   family.record.signature, family.record.parameters.size());
  }
  PLANREG_ASSIGN(DraftBucket * bucket, BucketFor(contents_.get(), device, like));
  const std::vector<double> parameters(values.begin(), values.end());
  std::string name = DescriptorName(family.record, parameters);
  const DeviceFacts facts = FactsOf(contents_->devices.find(device)->second);
  if (const auto* broken = FindBrokenConstraint(family, {&like, &facts, parameters})) {
    return Error(StatusCode::kNothingFits, "{} breaks the constraint {}", name, broken->text);
  }
  const auto known = bucket->kernels.find(name);
  if (known == bucket->kernels.end()) {
    schema::DescriptorT descriptor;
    descriptor.name = name;
    descriptor.parameters = parameters;
    PLANREG_TRY(CheckRoomForKernel(found->second, descriptor, bucket));
  } else if (const schema::FamilyT& owner = bucket->FamilyOf(known->second).record;
             owner.name != family_name || (owner.revision == family.record.revision &&
                                           known->second.descriptor.parameters != parameters)) {
    return Invalid("two descriptors would be called {}; the label must tell them apart", name);
  }
  AdoptFamily(found->second, bucket);
  DraftKernel& kernel = bucket->kernels[name];
  kernel.family_id = family.record.id;
  kernel.descriptor.name = name;
  kernel.descriptor.parameters = parameters;
  return name;
}

Status Writer::AddTiming(std::string_view device, std::string_view kernel, const Problem& problem,
                         const Timing& timing) {
  const DraftSample sample{static_cast<float>(timing.time_ns), static_cast<float>(timing.spread),
                           timing.programs};
  if (!(sample.time_ns > 0 && std::isfinite(sample.time_ns) && sample.spread >= 0 &&
        std::isfinite(sample.spread))) {
    return Invalid("{} ns with a spread of {} is not a timing", timing.time_ns, timing.spread);
  }
  if (timing.programs < 0) return Invalid("{} is not a number of programs", timing.programs);
  PLANREG_ASSIGN(const KernelPlace place, FindKernel(contents_.get(), device, kernel, problem));
  const DraftProblem given{problem, problem.ToString(), timing.is_exact};
  const Hash128 key = place.bucket->AddProblem(given);
  if (place.bucket->FamilyOf(*place.kernel).record.is_external) place.kernel->AddTimedLike(given);
  const auto [kept, is_new] = place.kernel->samples.try_emplace(key, sample);
  const DraftSample joined = JoinSamples(kept->second, sample);
  place.bucket->needs_fit |= is_new || joined != kept->second;
  kept->second = joined;
  return {};
}

void Writer::RemoveTimings(std::string_view device, const Problem& problem) {
  const Hash128 key = internal::KeyOf(problem);
  for (auto& [id, bucket] : contents_->buckets) {
    if (bucket.name.device != device || !bucket.problems.contains(key)) continue;
    bool has_failures = false;
    for (auto& [name, kernel] : bucket.kernels) {
      bucket.needs_fit |= kernel.samples.erase(key) > 0;
      if (kernel.CannotRun(key)) bucket.needs_fit |= kernel.failures.erase(key) > 0;
      has_failures |= kernel.failures.contains(key);
    }
    if (!has_failures) bucket.problems.erase(key);
  }
}

Status Writer::AddFailure(std::string_view device, std::string_view kernel, const Problem& problem,
                          Failure failure, std::string_view message) {
  if (failure > Failure::kCutShort) return Invalid("unknown kind of failure");
  return RecordFailure(contents_.get(), device, kernel, problem,
                       {static_cast<schema::FailureKind>(failure), std::string(message)});
}

Status Writer::AddLocalFailure(std::string_view device, std::string_view kernel,
                               const Problem& problem, std::string_view message) {
  return RecordFailure(contents_.get(), device, kernel, problem,
                       {schema::FailureKind::CannotRun, std::string(message)});
}

Status Writer::AddExtension(std::string_view device, std::string_view kernel, const Problem& like,
                            const Extension& extension) {
  const std::string signature(RequirementsOf(like).signature);
  PLANREG_TRY(BucketProgram(signature).AddCondition(extension.condition).status());
  PLANREG_ASSIGN(const KernelPlace place, FindKernel(contents_.get(), device, kernel, like));
  schema::ExtensionT record;
  record.name = extension.name;
  record.condition = extension.condition;
  record.works = extension.works;
  std::erase_if(place.kernel->descriptor.extensions,
                [&](const auto& known) { return known->name == extension.name; });
  RecordExtension(record, &place.kernel->descriptor);
  // The check may be all that a kernel with an analytic model was waiting for.
  place.bucket->needs_fit |= place.bucket->FamilyOf(*place.kernel).record.is_analytic &&
                             place.kernel->descriptor.state == schema::State::Untimed;
  return {};
}

Status Writer::SetPin(std::string_view device, std::string_view kernel, const Problem& problem,
                      std::span<const Range> ranges) {
  std::string key(CanonicalBytes(problem));
  if (!ranges.empty()) {
    PLANREG_ASSIGN(key, PinCondition(problem, ranges));
    PLANREG_TRY(
        BucketProgram(std::string(RequirementsOf(problem).signature)).AddCondition(key).status());
  }
  PLANREG_ASSIGN(DraftBucket * bucket, BucketFor(contents_.get(), device, problem));
  ByName<DraftPin>& pins = ranges.empty() ? bucket->exact_pins : bucket->range_pins;
  if (!kernel.empty()) {
    if (!ranges.empty()) PLANREG_TRY(CheckRoomForPin(key, bucket));
    pins[key] = {std::string(kernel), problem.ToString()};
  } else if (pins.erase(key) == 0) {
    return Error(StatusCode::kNotFound, "there is no such pin for '{}'", problem.ToString());
  }
  return {};
}

Status Writer::Merge(const Writer& other) {
  PLANREG_ASSIGN(*contents_, MergeContents(*contents_, *other.contents_));
  return {};
}

Result<UpdateSummary> Writer::Update(const Writer& newer, const UpdateOptions& options) {
  UpdateSummary summary;
  PLANREG_ASSIGN(*contents_, UpdateContents(*contents_, *newer.contents_, options, &summary));
  return summary;
}

void Writer::Fit(const FitOptions& options) { FitContents(options, contents_.get()); }

Result<Registry> Writer::ToRegistry() {
  Fit();
  PLANREG_ASSIGN(const schema::DocumentT document, Encode(*contents_));
  PLANREG_ASSIGN(CheckedRegistry checked, SealAndCheck(document));
  return std::move(checked.registry);
}

Status Writer::Publish(const std::string& path) {
  Fit();  // Before the lock is taken, so that others wait as little as they can.
  std::unique_ptr<RewriteLock> lock = std::move(lock_);
  if (!lock || !lock->Covers(path)) {
    lock.reset();  // Nobody waits for one lock while holding another.
    PLANREG_ASSIGN(lock, RewriteLock::Take(path, {}));
  }
  PLANREG_TRY(TakeInConcurrentChanges(path, contents_.get()));
  Fit();
  PLANREG_ASSIGN(const schema::DocumentT document, Encode(*contents_));
  PLANREG_ASSIGN(const CheckedRegistry checked, At("cannot write " + path, SealAndCheck(document)));
  PLANREG_TRY(ReplaceFile(path, checked.bytes));
  if (lock->Covers(contents_->origin.path)) contents_->origin.registry = checked.registry;
  return {};
}

}  // namespace planreg
