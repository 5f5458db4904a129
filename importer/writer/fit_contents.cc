// Turns a bucket's samples into states, models and the active set.
#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "importer/writer/contents.h"
#include "importer/writer/family_compiler.h"
#include "importer/writer/fit/fit.h"
#include "importer/writer/prune.h"
#include "lib/select/reorders.h"
#include "lib/store/regions.h"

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
      : bucket_(*bucket),
        group_(*group),
        family_(*group->family),
        device_(device),
        values_(family_.program.size()),
        coefficients_(family_.record.coefficient_count, 1) {
    for (auto& [name, kernel] : bucket->kernels) {
      const schema::State state = kernel.descriptor.state;
      if (kernel.family_id == family_.record.id &&
          (family_.record.is_analytic ? state != schema::State::Rejected
                                      : state == schema::State::Active) &&
          !IsExactOnly(family_, kernel, device)) {
        kernels_.push_back(&kernel);
        sample_count_ += kernel.samples.size();
      }
    }
  }

  size_t sample_count() const { return sample_count_; }

  void Run(bool with_residual) {
    const std::vector<uint16_t> terms = NodesOf(family_.record.terms);
    const std::vector<uint16_t> features = NodesOf(family_.record.features);
    std::vector<uint16_t> roots = terms;
    roots.insert(roots.end(), features.begin(), features.end());
    const std::vector<uint16_t> slice = family_.program.Slice(roots);

    FitInput input{kernels_.size(), terms.size(), features.size()};
    input.uses_resident = std::any_of(roots.begin(), roots.end(), [this](uint16_t node) {
      return family_.program[node].dependencies & kOnCoefficient;
    });
    input.samples = CollectSamples();
    input.with_residual = with_residual;
    input.terms_are_times = family_.record.is_analytic;
    input.evaluate = [&](const FitSample& sample, int resident, std::span<double> term_values,
                         std::span<float> feature_values) {
      coefficients_[0] = static_cast<float>(resident);
      Evaluate(slice, *kernels_[sample.kernel], *problems_[sample.problem]);
      for (size_t i = 0; i < term_values.size(); ++i) term_values[i] = values_[terms[i]];
      for (size_t i = 0; i < feature_values.size(); ++i) feature_values[i] = values_[features[i]];
    };
    Store(FitGroup(input));
  }

 private:
  void Evaluate(std::span<const uint16_t> slice, const DraftKernel& kernel,
                const Problem& problem) {
    family_.program.Evaluate(
        slice, {&problem, &device_, kernel.descriptor.parameters, coefficients_}, values_.data());
  }

  // Leaves out timings that include reorders, which have models of their own.
  std::vector<FitSample> CollectSamples() {
    const std::vector<uint16_t> layouts = NodesOf(family_.record.layouts);
    const std::vector<uint16_t> range = NodesOf(family_.record.range);
    std::vector<uint16_t> roots = layouts;
    roots.insert(roots.end(), range.begin(), range.end());
    const std::vector<uint16_t> slice = family_.program.Slice(roots);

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
          model->range_low[i] = std::min<float>(model->range_low[i], values_[range[i]]);
          model->range_high[i] = std::max<float>(model->range_high[i], values_[range[i]]);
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
      if (kernel.weights.empty() && family_.record.is_analytic) {
        model->coefficients.assign(family_.record.coefficient_count, 1);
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
  }

  const DraftBucket& bucket_;
  DraftGroup& group_;
  const Family& family_;
  DeviceFacts device_;
  std::vector<DraftKernel*> kernels_;
  size_t sample_count_ = 0;
  std::vector<const Problem*> problems_;
  std::vector<double> values_;
  std::vector<float> coefficients_;
};

// Kernels with equal texts here fit the same problems and queries, so any one can stand for all.
std::string CoverageOf(const DraftBucket& bucket, const DraftKernel& kernel) {
  const schema::DescriptorT& descriptor = kernel.descriptor;
  std::set<std::string> parts(descriptor.given_reqs.begin(), descriptor.given_reqs.end());
  if (!descriptor.given_workspace.empty()) parts.insert(descriptor.given_workspace);
  for (const auto& extension : descriptor.extensions) {
    if (!extension->works) parts.insert(extension->condition);
  }
  const Family& family = bucket.FamilyOf(kernel);
  std::string text = fmt::format("{} {}", kernel.family_id, descriptor.deterministic);
  std::string expressions;
  for (const std::string& part : parts) expressions += "\n" + part;
  for (const auto& req : family.record.reqs) expressions += "\n" + req->text;
  // A built family may read its parameters through named values.
  const bool reads_any = (family.program[family.record.fits].dependencies & kOnParameter) != 0;
  for (size_t i = 0; i < descriptor.parameters.size(); ++i) {
    if (reads_any || expressions.find(family.record.parameters[i]) != std::string::npos) {
      text += fmt::format(" {}={}", i, descriptor.parameters[i]);
    }
  }
  for (const auto& [traits, problem] : kernel.timed_like) {
    if (!descriptor.any_traits) expressions += "\n" + traits;
  }
  for (const auto& region : descriptor.regions) {
    if (region->has_failed) expressions += "\n" + DescribeRegion(*region);
  }
  return text + expressions;
}

// Samples leave the layouts open, so they never show what a kernel saves that takes a tensor as the
// caller has it. Each further choice of layouts in a family is therefore pruned on its own.
void KeepOtherLayouts(const DraftBucket& bucket, const DeviceFacts& device,
                      std::span<DraftKernel* const> modelled, std::span<const PruneKernel> kernels,
                      size_t problem_count, std::vector<bool>* kept) {
  if (bucket.problems.empty()) return;
  const Problem& any_problem = bucket.problems.begin()->second.problem;
  ByName<ByName<std::vector<size_t>>> choices;  // By family, then by layouts.
  for (size_t i = 0; i < modelled.size(); ++i) {
    const Family& family = bucket.FamilyOf(*modelled[i]);
    const Inputs inputs{&any_problem, &device, modelled[i]->descriptor.parameters};
    std::string layouts;
    for (const auto& layout : family.record.layouts)
      layouts += fmt::format("{} ", family.program.EvaluateOne(layout->node, inputs));
    choices[modelled[i]->family_id][layouts].push_back(i);
  }
  for (const auto& [family, by_layouts] : choices) {
    size_t usual_count = 0;
    for (const auto& [layouts, members] : by_layouts)
      usual_count = std::max(usual_count, members.size());
    for (const auto& [layouts, members] : by_layouts) {
      if (members.size() == usual_count) continue;
      std::vector<PruneKernel> rivals;
      for (const size_t i : members) rivals.push_back(kernels[i]);
      const std::vector<bool> chosen = ChooseKept(rivals, problem_count);
      for (size_t j = 0; j < members.size(); ++j)
        (*kept)[members[j]] = (*kept)[members[j]] || chosen[j];
    }
  }
}

void Prune(const DeviceFacts& device, DraftBucket* bucket) {
  std::vector<DraftKernel*> modelled;
  bool has_fallback = false;
  for (auto& [name, kernel] : bucket->kernels) {
    if (!kernel.descriptor.model || kernel.samples.empty() ||
        HasStatedCost(bucket->FamilyOf(kernel)))
      continue;
    modelled.push_back(&kernel);
    has_fallback |= bucket->FamilyOf(kernel).record.is_fallback;
  }
  std::map<Hash128, uint32_t> numbers;
  ByName<int> classes;
  std::vector<PruneKernel> kernels;
  for (const DraftKernel* kernel : modelled) {
    const schema::FamilyT& family = bucket->FamilyOf(*kernel).record;
    PruneKernel& entry = kernels.emplace_back();
    entry.is_required = family.is_fallback;
    // A fallback covers all that a built family does, but not what an external kernel does.
    if (!has_fallback || family.is_external) {
      entry.coverage_class =
          classes.try_emplace(CoverageOf(*bucket, *kernel), classes.size()).first->second;
    }
    for (const auto& [key, sample] : kernel->samples) {
      entry.times.push_back(
          {numbers.try_emplace(key, numbers.size()).first->second, sample.time_ns});
    }
  }
  std::vector<bool> kept = ChooseKept(kernels, numbers.size());
  KeepOtherLayouts(*bucket, device, modelled, kernels, numbers.size(), &kept);
  for (size_t i = 0; i < modelled.size(); ++i) {
    if (!kept[i]) modelled[i]->descriptor.state = schema::State::Inactive;
  }
}

}  // namespace

void FitContents(const FitOptions& options, Contents* contents) {
  std::vector<DraftBucket*> buckets;
  std::vector<GroupFitter> fitters;
  for (auto& [id, bucket] : contents->buckets) {
    if (!bucket.needs_fit && !options.everything) continue;
    buckets.push_back(&bucket);
    for (auto& [name, kernel] : bucket.kernels) SetState(bucket.FamilyOf(kernel), &kernel);
    for (auto& [family_id, group] : bucket.groups) {
      if (HasStatedCost(*group.family)) continue;
      fitters.emplace_back(&bucket, &group, FactsOf(contents->devices.at(bucket.name.device)));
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

  for (DraftBucket* bucket : buckets) {
    if (options.pruning != Pruning::kAsBefore) bucket->is_pruned = options.pruning == Pruning::kOn;
    if (bucket->is_pruned) Prune(FactsOf(contents->devices.at(bucket->name.device)), bucket);
    bucket->needs_fit = false;
  }
}

}  // namespace planreg::internal
