// Converts between a writer's contents and the records of a file.
#include <algorithm>
#include <set>

#include "importer/writer/bucket_program.h"
#include "importer/writer/contents.h"
#include "lib/base/error.h"
#include "lib/problem/operation.h"
#include "lib/store/conditions.h"
#include "lib/store/format.h"

namespace planreg::internal {
namespace {

std::unique_ptr<schema::DeviceT> EncodeDevice(const DeviceInfo& info) {
  auto device = std::make_unique<schema::DeviceT>();
  device->name = info.name;
  device->vendor = info.vendor;
  device->driver = info.driver;
  device->is_gpu = info.is_gpu;
  device->compute_units = info.compute_units;
  device->max_threads = info.max_threads;
  device->max_local_bytes = info.max_local_bytes;
  device->max_buffer_bytes = info.max_buffer_bytes;
  device->launch_ns = info.launch_ns;
  device->compute_capability = info.compute_capability;
  for (const auto& [name, value] : info.calibration) {
    auto& fact = device->calibration.emplace_back(std::make_unique<schema::CalibratedFactT>());
    fact->name = name;
    fact->value = value;
  }
  return device;
}

using MeasuredByProblem = std::map<Hash128, std::vector<schema::Measured>>;

std::unique_ptr<schema::ExactResultsT> EncodeExactResults(const DraftBucket& draft,
                                                          MeasuredByProblem&& measured) {
  auto exact = std::make_unique<schema::ExactResultsT>();
  for (auto& [key, entries] : measured) {
    std::stable_sort(entries.begin(), entries.end(),
                     [](const auto& a, const auto& b) { return a.time_ns() < b.time_ns(); });
    const std::string_view canonical = CanonicalBytes(draft.problems.at(key).problem);
    exact->problems.emplace_back(key.high, key.low, exact->canonical.size(), canonical.size(),
                                 exact->measured.size(), entries.size());
    exact->canonical.insert(exact->canonical.end(), canonical.begin(), canonical.end());
    exact->measured.insert(exact->measured.end(), entries.begin(), entries.end());
  }
  return exact;
}

Status EncodePins(const DraftBucket& draft, BucketProgram* program, schema::BucketT* bucket) {
  for (const auto* pins : {&draft.exact_pins, &draft.range_pins}) {
    for (const auto& [key, draft_pin] : *pins) {
      auto& pin = bucket->pins.emplace_back(std::make_unique<schema::PinT>());
      pin->kernel = draft_pin.kernel;
      pin->problem = draft_pin.problem;
      if (pins == &draft.exact_pins) {
        pin->canonical.assign(key.begin(), key.end());
      } else {
        PLANREG_ASSIGN(pin->condition, program->AddCondition(key));
      }
    }
  }
  // A lookup takes pins over ranges in the order in which they are stored: narrowest first.
  std::stable_sort(bucket->pins.begin() + std::ssize(draft.exact_pins), bucket->pins.end(),
                   [](const auto& a, const auto& b) {
                     return ShareOfPin(a->condition->text) < ShareOfPin(b->condition->text);
                   });
  return {};
}

std::unique_ptr<schema::SamplesT> EncodeSamples(const DraftBucket& draft) {
  auto samples = std::make_unique<schema::SamplesT>();
  samples->name = std::make_unique<schema::BucketNameT>(draft.name);
  std::map<Hash128, uint32_t> numbers;
  for (const auto& [name, kernel] : draft.kernels) {
    for (const auto& entry : kernel.samples) numbers[entry.first];
    for (const auto& entry : kernel.failures) numbers[entry.first];
  }
  for (auto& [key, number] : numbers) {
    number = samples->is_exact.size();
    samples->problems += draft.problems.at(key).text + "\n";
    samples->is_exact.push_back(draft.problems.at(key).is_exact);
  }
  for (const auto& [name, kernel] : draft.kernels) {
    if (kernel.samples.empty() && kernel.failures.empty()) continue;
    const uint32_t number = samples->kernels.size();
    samples->kernels.push_back(name);
    for (const auto& [key, sample] : kernel.samples) {
      samples->samples.emplace_back(numbers[key], number, sample.time_ns, sample.spread);
      samples->programs.push_back(sample.programs);
    }
    for (const auto& [key, cause] : kernel.failures) {
      auto& failure = samples->failures.emplace_back(std::make_unique<schema::FailureT>());
      failure->problem = numbers[key];
      failure->kernel = number;
      std::tie(failure->kind, failure->message) = cause;
    }
  }
  if (std::count(samples->programs.begin(), samples->programs.end(), 0U) ==
      std::ssize(samples->programs)) {
    samples->programs.clear();
  }
  return samples;
}

Status DecodeSamples(const StoredBucket& bucket, DraftBucket* draft) {
  PLANREG_ASSIGN(const std::vector<Problem> problems, ReadSampledProblems(bucket));
  const schema::Samples& stored = *bucket.samples;
  std::vector<Hash128> keys;
  keys.reserve(problems.size());
  for (const Problem& problem : problems) {
    keys.push_back(
        draft->AddProblem({problem, problem.ToString(), stored.is_exact()->Get(keys.size()) != 0}));
  }
  std::vector<DraftKernel*> kernels;
  for (const auto* name : Items(stored.kernels())) kernels.push_back(&draft->kernels[name->str()]);
  const auto programs = Span(stored.programs());
  for (size_t i = 0; i < Span(stored.samples()).size(); ++i) {
    const schema::Sample& sample = Span(stored.samples())[i];
    kernels[sample.kernel()]->samples[keys[sample.problem()]] = {
        sample.time_ns(), sample.spread(),
        programs.empty() ? 0 : static_cast<int64_t>(programs[i])};
  }
  for (const schema::Failure* failure : Items(stored.failures())) {
    kernels[failure->kernel()]->failures[keys[failure->problem()]] = {
        failure->kind(), std::string(View(failure->message()))};
  }
  return {};
}

// The texts have been checked with the samples.
void DecodeTimedLike(DraftBucket* draft) {
  for (auto& [name, kernel] : draft->kernels) {
    for (const std::string& text : kernel.descriptor.timed_like)
      kernel.AddTimedLike({*Problem::Parse(text), text});
    if (kernel.timed_like.empty() && draft->FamilyOf(kernel).record.is_external) {
      for (const auto& [key, sample] : kernel.samples) kernel.AddTimedLike(draft->problems.at(key));
    }
    kernel.descriptor.timed_like.clear();
  }
}

DraftBucket DecodeBucket(const schema::BucketT& bucket,
                         const ByName<std::shared_ptr<const Family>>& families) {
  DraftBucket draft{.name = *bucket.name,
                    .is_pruned = bucket.is_pruned,
                    .keeps_fewest = bucket.keeps_fewest,
                    .max_kernels = bucket.max_kernels,
                    .pick_share = bucket.pick_share,
                    .worst_pick_share = bucket.worst_pick_share};
  for (const auto& group : bucket.groups) {
    draft.groups[group->family] = {
        families.at(group->family),
        group->residual ? std::make_shared<schema::ResidualT>(*group->residual) : nullptr,
        group->residual_kernels, group->held_out_error, group->ranking_error};
    for (const auto& descriptor : group->descriptors) {
      draft.kernels[descriptor->name] = {group->family, *descriptor};
    }
  }
  for (const auto& pin : bucket.pins) {
    auto& pins = pin->condition ? draft.range_pins : draft.exact_pins;
    const std::string key =
        pin->condition ? pin->condition->text : std::string(AsText(pin->canonical));
    pins[key] = {pin->kernel, pin->problem};
  }
  return draft;
}

// Whether a reader of version 1 would misread the bucket, or a writer of it lose something.
bool NeedsVersion2(const schema::FamilyT& family) {
  const auto has_range = [](const auto& tensor) { return !tensor->range.empty(); };
  return family.api != schema::Api::OpenCl || !family.tolerance.empty() ||
         std::ranges::any_of(family.tensors, has_range) ||
         std::ranges::count(family.program->names, "max_shared_bytes") > 0;
}

bool NeedsVersion2(const DraftBucket& draft, const schema::SamplesT& samples) {
  bool needs = draft.keeps_fewest || draft.max_kernels > 0 || !samples.programs.empty();
  for (const auto& failure : samples.failures)
    needs |= failure->kind == schema::FailureKind::CannotRun;
  for (const auto& [id, group] : draft.groups) needs |= NeedsVersion2(group.family->record);
  for (const auto& [name, kernel] : draft.kernels)
    needs |= !kernel.descriptor.typed_parameters.empty();
  for (const auto& [key, sampled] : draft.problems) needs |= NeedsKeySpelling(sampled.problem);
  for (const auto* pins : {&draft.exact_pins, &draft.range_pins}) {
    for (const auto& [key, pin] : *pins) {
      const Result<Problem> problem = Problem::Parse(pin.problem);
      needs |= problem.ok() && NeedsKeySpelling(*problem);
    }
  }
  return needs;
}

}  // namespace

Result<std::unique_ptr<schema::BucketT>> EncodeBucket(const DraftBucket& draft) {
  auto bucket = std::make_unique<schema::BucketT>();
  bucket->name = std::make_unique<schema::BucketNameT>(draft.name);
  std::tie(bucket->is_pruned, bucket->keeps_fewest, bucket->max_kernels) = draft.pruning();
  bucket->pick_share = draft.pick_share;
  bucket->worst_pick_share = draft.worst_pick_share;
  BucketProgram program(draft.name.signature);
  MeasuredByProblem measured;
  std::map<Hash128, std::string> traits_of;
  for (const auto& [id, draft_group] : draft.groups) {
    auto group = std::make_unique<schema::GroupT>();
    group->family = id;
    if (draft_group.residual)
      group->residual = std::make_unique<schema::ResidualT>(*draft_group.residual);
    group->residual_kernels = draft_group.residual_kernels;
    group->held_out_error = draft_group.held_out_error;
    group->ranking_error = draft_group.ranking_error;
    // Only a build's random shapes are sure to include some that reach the peak.
    const bool has_peak = OperationNamed(draft.name.signature).is_product &&
                          !draft_group.family->record.is_external &&
                          draft_group.held_out_error >= 0;
    for (const auto& [name, kernel] : draft.kernels) {
      if (kernel.family_id != id) continue;
      std::set<std::string_view> sampled_traits;
      for (const auto& [key, sample] : kernel.samples) {
        const DraftProblem& problem = draft.problems.at(key);
        if (problem.is_exact && kernel.descriptor.state != schema::State::Rejected) {
          measured[key].emplace_back(bucket->groups.size(), group->descriptors.size(),
                                     sample.time_ns);
        }
        if (has_peak) {
          group->peak_operations_per_ns =
              std::max(group->peak_operations_per_ns,
                       static_cast<float>(problem.problem.OperationCount() / sample.time_ns));
        }
        if (!draft_group.family->record.is_external) continue;
        const auto [traits, is_new] = traits_of.try_emplace(key);
        if (is_new) traits->second = ServedTraits(problem.problem);
        sampled_traits.insert(traits->second);
      }
      auto descriptor = std::make_unique<schema::DescriptorT>(kernel.descriptor);
      ByName<const Problem*> timed_on;
      bool samples_agree = sampled_traits.size() == kernel.timed_like.size();
      for (const auto& [traits, like] : kernel.timed_like) {
        if (!descriptor->any_traits) timed_on[traits] = &like.problem;
        samples_agree &= sampled_traits.contains(traits);
        descriptor->timed_like.push_back(like.text);
      }
      if (samples_agree) descriptor->timed_like.clear();
      PLANREG_TRY(At(name, program.Add(*draft_group.family, timed_on, descriptor.get())));
      group->descriptors.push_back(std::move(descriptor));
    }
    if (!group->descriptors.empty()) bucket->groups.push_back(std::move(group));
  }
  PLANREG_TRY(EncodePins(draft, &program, bucket.get()));
  bucket->program = program.Finish();
  bucket->exact = EncodeExactResults(draft, std::move(measured));
  return bucket;
}

Result<schema::DocumentT> Encode(const Contents& contents) {
  schema::DocumentT document;
  document.format_version = 1;
  for (const auto& [name, device] : contents.devices) {
    document.devices.push_back(EncodeDevice(device));
    for (const auto& [key, text] : contents.notes) {
      if (key.first != name) continue;
      auto& note = document.devices.back()->notes.emplace_back(std::make_unique<schema::NoteT>());
      note->operation = key.second;
      note->text = text;
      document.format_version = 2;
    }
  }
  ByName<const Family*> families;
  for (const auto& [id, draft] : contents.buckets) {
    if (draft.kernels.empty() && draft.exact_pins.empty() && draft.range_pins.empty()) continue;
    PLANREG_ASSIGN(auto bucket, At(Describe(RequirementsOf(draft.name)), EncodeBucket(draft)));
    for (const auto& group : bucket->groups) {
      families[group->family] = draft.groups.at(group->family).family.get();
    }
    document.buckets.push_back(std::move(bucket));
    document.samples.push_back(EncodeSamples(draft));
    if (NeedsVersion2(draft, *document.samples.back())) document.format_version = 2;
  }
  for (const auto& [id, family] : families) {
    document.families.push_back(std::make_unique<schema::FamilyT>(family->record));
  }
  return document;
}

Result<Contents> Decode(const Snapshot& snapshot) {
  if (snapshot.catalog().pack()) {
    return Status(StatusCode::kUnsupported,
                  "it is packed, and has no samples; use the registry that it was packed from");
  }
  Contents contents;
  for (const DeviceInfo& device : snapshot.devices()) contents.devices[device.name] = device;
  for (const auto& [device, operation, text] : snapshot.notes())
    contents.notes[{device, operation}] = text;
  ByName<std::shared_ptr<const Family>> families;
  for (const Family& family : snapshot.families())
    families[family.record.id] = std::make_shared<Family>(family);
  for (const StoredBucket& bucket : snapshot.buckets()) {
    schema::BucketT record;
    bucket.record->UnPackTo(&record);
    DraftBucket draft = DecodeBucket(record, families);
    PLANREG_TRY(DecodeSamples(bucket, &draft));
    DecodeTimedLike(&draft);
    const schema::BucketNameT& name = *record.name;
    contents.buckets[{name.device, name.signature, name.direction, name.a_bits, name.b_bits}] =
        std::move(draft);
  }
  return contents;
}

}  // namespace planreg::internal
