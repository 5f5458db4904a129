// Turns a bucket's samples into states, models and the active set.
#include <algorithm>
#include <atomic>
#include <future>
#include <limits>
#include <thread>

#include "importer/writer/contents.h"
#include "importer/writer/family_compiler.h"
#include "importer/writer/fit/fit.h"
#include "importer/writer/fit/found_family.h"
#include "importer/writer/prune/active_kernels.h"
#include "lib/select/reorders.h"

namespace planreg::internal {
namespace {

void SetState(const Family& family, DraftKernel* kernel) {
  const bool has_failed =
      std::any_of(kernel->failures.begin(), kernel->failures.end(),
                  [](const auto& entry) { return Rejects(entry.second.first); });
  kernel->descriptor.state = has_failed                ? schema::State::Rejected
                             : kernel->samples.empty() ? schema::State::Untimed
                                                       : schema::State::Active;
  kernel->descriptor.model.reset();
  // An analytic model needs no timings, so a kernel is ready once it has passed some check.
  if (!has_failed && family.record.is_analytic &&
      std::any_of(kernel->descriptor.extensions.begin(), kernel->descriptor.extensions.end(),
                  [](const auto& extension) { return extension->works; })) {
    kernel->descriptor.state = schema::State::Active;
  }
  if (has_failed || !HasStatedCost(family)) return;
  kernel->descriptor.state = schema::State::Active;
  kernel->descriptor.model = std::make_unique<schema::ModelT>();
  kernel->descriptor.model->coefficients.assign(family.record.coefficient_count, 1);
  kernel->descriptor.model->held_out_error = -1;
}

bool IsExactOnly(const Family& family, const DraftKernel& kernel, const DeviceFacts& device) {
  const Inputs inputs{nullptr, &device, kernel.descriptor.parameters};
  return Holds(family.program.EvaluateOne(family.record.exact_only, inputs));
}

// Fits the kernels of one family in one bucket.
class GroupFitter {
 public:
  GroupFitter(DraftBucket* bucket, DraftGroup* group, const DeviceFacts& device)
      : bucket_(*bucket), group_(*group), device_(device) {
    for (auto& [name, kernel] : bucket->kernels) {
      const schema::State state = kernel.descriptor.state;
      if (kernel.family_id == family().record.id &&
          (family().record.is_analytic ? state != schema::State::Rejected
                                       : state == schema::State::Active) &&
          !IsExactOnly(family(), kernel, device)) {
        kernels_.push_back(&kernel);
        sample_count_ += kernel.samples.size();
      }
    }
  }

  size_t sample_count() const { return sample_count_; }

  void Run(bool with_residual) {
    const bool finds_tiling = FindsItsTiling(family());
    if (finds_tiling) group_.family = FindTiledFamily(bucket_, kernels_, group_.family, device_);
    values_.resize(family().program.size());
    coefficients_.assign(family().record.coefficient_count, 1);
    const std::vector<uint16_t> terms = NodesOf(family().record.terms);
    const std::vector<uint16_t> features = NodesOf(family().record.features);
    std::vector<uint16_t> roots = terms;
    roots.insert(roots.end(), features.begin(), features.end());
    const std::vector<uint16_t> slice = family().program.Slice(roots);

    FitInput input{kernels_.size(), terms.size(), features.size()};
    input.uses_resident = std::any_of(roots.begin(), roots.end(), [this](uint16_t node) {
      return family().program[node].dependencies & kOnCoefficient;
    });
    input.samples = CollectSamples();
    input.with_residual = with_residual;
    input.terms_are_times = family().record.is_analytic;
    input.favours_ranking = finds_tiling;
    input.evaluate = [&](const FitSample& sample, int resident, std::span<double> term_values,
                         std::span<float> feature_values) {
      coefficients_[0] = static_cast<float>(resident);
      Evaluate(slice, *kernels_[sample.kernel], *problems_[sample.problem]);
      for (size_t i = 0; i < term_values.size(); ++i) term_values[i] = values_[terms[i]];
      for (size_t i = 0; i < feature_values.size(); ++i) feature_values[i] = values_[features[i]];
    };
    Store(FitGroup(input));
  }

  void ListHeldOut(std::map<const DraftBucket*, HeldOutTimes>* by_bucket) const {
    for (const FitSample& sample : held_out_) {
      const DraftKernel* kernel = kernels_[sample.kernel];
      const Hash128 key = KeyOf(*problems_[sample.problem]);
      (*by_bucket)[&bucket_][key].push_back(
          {kernel, sample.time_ns, kernel->samples.at(key).time_ns});
    }
  }

 private:
  const Family& family() const { return *group_.family; }

  void Evaluate(std::span<const uint16_t> slice, const DraftKernel& kernel,
                const Problem& problem) {
    family().program.Evaluate(
        slice, {&problem, &device_, kernel.descriptor.parameters, coefficients_}, values_.data());
  }

  // Leaves out timings that include reorders, which have models of their own.
  std::vector<FitSample> CollectSamples() {
    const std::vector<uint16_t> layouts = NodesOf(family().record.layouts);
    const std::vector<uint16_t> range = NodesOf(family().record.range);
    std::vector<uint16_t> roots = layouts;
    roots.insert(roots.end(), range.begin(), range.end());
    const std::vector<uint16_t> slice = family().program.Slice(roots);

    std::map<Hash128, uint32_t> numbers;
    std::vector<FitSample> samples;
    for (uint32_t number = 0; number < kernels_.size(); ++number) {
      auto model = std::make_unique<schema::ModelT>();
      model->residual_index = number;
      model->range_low.assign(range.size(), std::numeric_limits<float>::max());
      model->range_high.assign(range.size(), 0);
      for (const auto& [key, sample] : kernels_[number]->samples) {
        const Problem& problem = bucket_.problems.at(key).problem;
        Evaluate(slice, *kernels_[number], problem);
        bool has_reorders = false;
        for (int slot = 0; slot < kSlotCount; ++slot) {
          has_reorders |= NeedsReorder(problem, static_cast<Slot>(slot), values_[layouts[slot]]);
        }
        if (has_reorders) continue;
        const auto [entry, is_new] = numbers.try_emplace(key, problems_.size());
        if (is_new) problems_.push_back(&problem);
        samples.push_back({number, entry->second, sample.time_ns});
        ++model->samples;
        for (size_t i = 0; i < range.size(); ++i) {
          const auto size = static_cast<float>(values_[range[i]]);
          model->range_low[i] = std::min(model->range_low[i], size);
          model->range_high[i] = model->samples == 1 ? size : std::max(model->range_high[i], size);
        }
      }
      kernels_[number]->descriptor.model = std::move(model);
    }
    return samples;
  }

  void Store(GroupFit fit) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      std::unique_ptr<schema::ModelT>& model = kernels_[i]->descriptor.model;
      const KernelFit& kernel = fit.kernels[i];
      if (kernel.weights.empty() && family().record.is_analytic) {
        model->coefficients.assign(family().record.coefficient_count, 1);
        model->held_out_error = -1;
        model->range_low.swap(model->range_high);  // With no samples, every size is in range.
        continue;
      }
      if (kernel.weights.empty()) {
        model.reset();
        continue;
      }
      model->coefficients = {static_cast<float>(kernel.resident)};
      model->coefficients.insert(model->coefficients.end(), kernel.weights.begin(),
                                 kernel.weights.end());
      model->held_out_error = kernel.held_out_error;
    }
    group_.residual = std::move(fit.residual);
    group_.residual_kernels = group_.residual ? kernels_.size() : 0;
    group_.held_out_error = fit.held_out_error;
    group_.ranking_error = fit.ranking_error;
    held_out_ = std::move(fit.held_out);
  }

  const DraftBucket& bucket_;
  DraftGroup& group_;
  DeviceFacts device_;
  std::vector<DraftKernel*> kernels_;
  size_t sample_count_ = 0;
  std::vector<const Problem*> problems_;
  std::vector<double> values_;
  std::vector<float> coefficients_;
  std::vector<FitSample> held_out_;
};

void SetPruning(const FitOptions& options, DraftBucket* bucket) {
  if (options.pruning == Pruning::kAsBefore && options.max_kernels == 0) return;
  bucket->keeps_fewest = options.pruning == Pruning::kFewest || options.max_kernels > 0;
  bucket->is_pruned = bucket->keeps_fewest || options.pruning == Pruning::kOn;
  bucket->max_kernels = std::min<size_t>(options.max_kernels, kMaxDescriptorsInBucket);
}

}  // namespace

void FitContents(const FitOptions& options, Contents* contents) {
  std::vector<DraftBucket*> buckets;
  std::vector<GroupFitter> fitters;
  for (auto& [id, bucket] : contents->buckets) {
    if (!bucket.needs_fit && !options.everything) continue;
    buckets.push_back(&bucket);
    const DeviceFacts device = FactsOf(contents->devices.at(bucket.name.device));
    FindRegions(device, &bucket);
    JoinGroupsThatFindTilings(&bucket);
    for (auto& [name, kernel] : bucket.kernels) SetState(bucket.FamilyOf(kernel), &kernel);
    for (auto& [family_id, group] : bucket.groups) {
      if (HasStatedCost(*group.family)) continue;
      fitters.emplace_back(&bucket, &group, device);
    }
  }
  // Groups share nothing, so threads change no result. Starting with the largest evens them out.
  std::vector<GroupFitter*> queue;
  queue.reserve(fitters.size());
  for (GroupFitter& fitter : fitters) queue.push_back(&fitter);
  std::sort(queue.begin(), queue.end(), [](const GroupFitter* a, const GroupFitter* b) {
    return a->sample_count() > b->sample_count();
  });
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i; (i = next++) < queue.size();) queue[i]->Run(options.with_residual);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 <
         std::min<size_t>(fitters.size(), std::thread::hardware_concurrency())) {
    helpers.push_back(std::async(work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();

  std::map<const DraftBucket*, HeldOutTimes> held_out;
  for (const GroupFitter& fitter : fitters) fitter.ListHeldOut(&held_out);
  for (DraftBucket* bucket : buckets) {
    FileGroupsByFamily(bucket);
    SetPruning(options, bucket);
    ChooseActiveKernels(FactsOf(contents->devices.at(bucket->name.device)), held_out[bucket],
                        bucket);
    bucket->needs_fit = false;
  }
}

}  // namespace planreg::internal
