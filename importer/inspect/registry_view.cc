#include "importer/inspect/registry_view.h"

#include <algorithm>
#include <tuple>

#include "lib/base/error.h"
#include "lib/store/format.h"

namespace planreg::importer {
namespace {

using internal::Items;
using internal::Span;
using internal::View;

Status ViewSamples(const internal::StoredBucket& stored, BucketView* bucket) {
  PLANREG_ASSIGN(const std::vector<Problem> parsed, internal::ReadSampledProblems(stored));
  const schema::Samples& samples = *stored.samples;
  std::vector<ProblemView*> problems;
  for (const Problem& problem : parsed) {
    const ProblemView view{problem, problem.ToString(),
                           samples.is_exact()->Get(problems.size()) > 0};
    problems.push_back(&bucket->problems.emplace(internal::KeyOf(problem), view).first->second);
  }
  const std::span<const uint64_t> programs = Span(samples.programs());
  for (size_t index = 0; const schema::Sample& sample : Span(samples.samples())) {
    auto& [name, kernel] = *bucket->kernels.find(View(samples.kernels()->Get(sample.kernel())));
    kernel.timed_on.push_back(problems[sample.problem()]);
    problems[sample.problem()]->times.push_back({name, sample.time_ns(), sample.spread(),
                                                 kernel.descriptor.state == schema::State::Rejected,
                                                 index < programs.size() ? programs[index++] : 0});
  }
  for (const schema::Failure* failure : Items(samples.failures())) {
    bucket->kernels.at(View(samples.kernels()->Get(failure->kernel())))
        .failures.push_back(
            {problems[failure->problem()], failure->kind(), View(failure->message())});
  }
  for (auto& [key, problem] : bucket->problems) {
    std::ranges::sort(problem.times, {}, [](const KernelTime& time) {
      return std::tie(time.is_rejected, time.time_ns, time.kernel);
    });
    if (!problem.ranking().empty()) ++bucket->kernels.at(problem.times[0].kernel).wins;
  }
  return {};
}

void FindStaleAnswers(const schema::Bucket& record, BucketView* bucket) {
  const schema::ExactResults* exact = record.exact();
  if (!exact) return;
  for (const schema::ExactProblem& entry : Span(exact->problems())) {
    const auto found = bucket->problems.find({entry.key_high(), entry.key_low()});
    if (found == bucket->problems.end()) {
      bucket->stale_answers.push_back(bucket->name);
      continue;
    }
    std::map<std::string_view, float> times_ns;
    for (const KernelTime& time : found->second.times) times_ns[time.kernel] = time.time_ns;
    bool agrees = internal::CanonicalBytes(found->second.problem) ==
                  internal::AsText(Span(exact->canonical()))
                      .substr(entry.canonical_start(), entry.canonical_size());
    for (const schema::Measured& measured :
         Span(exact->measured()).subspan(entry.measured_start(), entry.measured_size())) {
      const auto* descriptors = record.groups()->Get(measured.group())->descriptors();
      agrees &=
          times_ns[View(descriptors->Get(measured.descriptor())->name())] == measured.time_ns();
    }
    if (!agrees) bucket->stale_answers.push_back(found->second.text);
  }
}

Status ViewBucket(const internal::StoredBucket& stored, BucketView* bucket) {
  bucket->device = stored.device();
  bucket->requirements = stored.requirements();
  bucket->name = internal::Describe(bucket->requirements);
  for (size_t i = 0; i < stored.families.size(); ++i) {
    const schema::Group& group = *stored.record->groups()->Get(i);
    for (const schema::Descriptor* descriptor : Items(group.descriptors())) {
      KernelView& kernel = bucket->kernels[View(descriptor->name())];
      kernel = {stored.families[i], {}, group.residual() != nullptr, group.held_out_error()};
      descriptor->UnPackTo(&kernel.descriptor);
    }
  }
  for (const schema::Pin* pin : Items(stored.record->pins())) {
    bucket->pins.push_back({View(pin->kernel()), View(pin->problem()), pin->condition() != nullptr,
                            pin->condition() ? View(pin->condition()->text())
                                             : internal::AsText(Span(pin->canonical()))});
  }
  std::ranges::sort(bucket->pins, {},
                    [](const PinView& pin) { return std::tie(pin.has_ranges, pin.key); });
  return ViewSamples(stored, bucket);
}

}  // namespace

std::span<const KernelTime> ProblemView::ranking() const {
  return {times.begin(), std::ranges::find(times, true, &KernelTime::is_rejected)};
}

Result<RegistryView> RegistryView::Of(const Registry& registry) {
  RegistryView view{registry, registry.devices()};
  for (const internal::StoredBucket& stored : RegistryAccess::Of(registry).buckets()) {
    PLANREG_TRY(internal::At("damaged registry", ViewBucket(stored, &view.buckets.emplace_back())));
    // Packing keeps the exact results, and drops the samples behind them.
    if (!PackOf(registry)) FindStaleAnswers(*stored.record, &view.buckets.back());
  }
  return view;
}

Result<RegistryView> RegistryView::Open(const std::string& path) {
  PLANREG_ASSIGN(const Registry registry, Registry::Open(path));
  return internal::At(path, Of(registry));
}

const DeviceInfo* RegistryView::FindDevice(std::string_view name) const {
  const auto found = std::ranges::find(devices, name, &DeviceInfo::name);
  return found == devices.end() ? nullptr : &*found;
}

const BucketView* RegistryView::FindBucket(std::string_view device,
                                           const internal::Requirements& of) const {
  for (const BucketView& bucket : buckets) {
    if (bucket.device == device && bucket.requirements == of) return &bucket;
  }
  return nullptr;
}

Result<std::vector<RegistryView>> OpenLayers(std::span<const std::string> paths) {
  std::vector<RegistryView> layers;
  for (const std::string& path : paths) {
    PLANREG_ASSIGN(RegistryView layer, RegistryView::Open(path));
    layers.push_back(std::move(layer));
  }
  return layers;
}

std::vector<DeviceInfo> DevicesOf(Layers layers) {
  std::vector<DeviceInfo> devices;
  for (const RegistryView& layer : layers) {
    for (const DeviceInfo& device : layer.devices) {
      const auto place = std::ranges::lower_bound(devices, device.name, {}, &DeviceInfo::name);
      if (place == devices.end() || place->name != device.name) devices.insert(place, device);
    }
  }
  return devices;
}

std::vector<Registry> RegistriesOf(Layers layers) {
  std::vector<Registry> registries;
  for (const RegistryView& layer : layers) registries.push_back(layer.registry);
  return registries;
}

Result<Selector> SelectorOver(Layers layers, const std::string& device, Api api,
                              Compilers compilers) {
  return Selector::Create(
      RegistriesOf(layers),
      {.device = {.name = device}, .cache_bytes = 0, .api = api, .compilers = compilers});
}

const schema::Packing* PackOf(const Registry& registry) {
  return RegistryAccess::Of(registry).catalog().pack();
}

bool HasCudaFamily(const Registry& registry) {
  return std::ranges::any_of(RegistryAccess::Of(registry).families(), [](const auto& family) {
    return family.record.api == schema::Api::Cuda;
  });
}

void Census::Add(const KernelView& kernel) {
  ++kernels;
  ++by_state[static_cast<size_t>(kernel.descriptor.state)];
  wins += kernel.wins;
  samples += kernel.timed_on.size();
  for (const FailureView& failure : kernel.failures)
    ++(failure.is_cut_short() ? cut_short : failures);
  const schema::ModelT* model = kernel.descriptor.model.get();
  if (!model || model->held_out_error < 0) return;
  error_sum += double{model->held_out_error} * model->samples;
  error_samples += model->samples;
}

void Census::Add(const BucketView& bucket) {
  for (const auto& [name, kernel] : bucket.kernels) Add(kernel);
  for (const auto& [key, problem] : bucket.problems) {
    problems += !problem.times.empty();
    exact_problems += !problem.times.empty() && problem.is_exact;
  }
  pins += bucket.pins.size();
}

}  // namespace planreg::importer
