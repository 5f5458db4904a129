#include "importer/writer/prune/active_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "importer/writer/family_compiler.h"
#include "importer/writer/fit/portable_math.h"
#include "importer/writer/prune/fewest.h"
#include "importer/writer/prune/prune.h"
#include "lib/store/regions.h"

namespace planreg::internal {
namespace {

// For the list that only CUDA's callers have. Its tiles come in fine steps, each the best for a
// narrow range of sizes, so one that wins few samples can still be the best for a whole model.
constexpr double kMaxCudaPruningLoss = kMaxPruningLoss / 5;

std::vector<DraftKernel*> ModelledKernels(DraftBucket* bucket) {
  std::vector<DraftKernel*> modelled;
  for (auto& [name, kernel] : bucket->kernels) {
    if (kernel.descriptor.model && !kernel.samples.empty() &&
        !HasStatedCost(bucket->FamilyOf(kernel)))
      modelled.push_back(&kernel);
  }
  return modelled;
}

// The kernels that callers choose among: those that OpenCL can launch, if that differs, and all.
// Each list is pruned on its own, so that no caller loses a kernel to one that it is never offered.
std::vector<std::vector<DraftKernel*>> ListsByApi(const DraftBucket& bucket,
                                                  const std::vector<DraftKernel*>& all) {
  std::vector<DraftKernel*> for_opencl = all;
  std::erase_if(for_opencl, [&](const DraftKernel* kernel) {
    return bucket.FamilyOf(*kernel).record.api != schema::Api::OpenCl;
  });
  if (for_opencl.empty() || for_opencl == all) return {all};
  return {for_opencl, all};
}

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
// caller has it. Each further choice of layouts in a family is therefore pruned on its own, and
// cannot stand in for the usual one. The first list has the usual choice of every family.
std::vector<std::vector<size_t>> ListsByLayouts(const DraftBucket& bucket,
                                                const DeviceFacts& device,
                                                std::span<DraftKernel* const> modelled) {
  ByName<ByName<std::vector<size_t>>> choices;  // By family, then by layouts.
  for (size_t i = 0; i < modelled.size(); ++i) {
    const Family& family = bucket.FamilyOf(*modelled[i]);
    const Problem& any_problem = bucket.problems.begin()->second.problem;
    const Inputs inputs{&any_problem, &device, modelled[i]->descriptor.parameters};
    std::string layouts;
    for (const auto& layout : family.record.layouts)
      layouts += fmt::format("{} ", family.program.EvaluateOne(layout->node, inputs));
    choices[modelled[i]->family_id][layouts].push_back(i);
  }
  std::vector<std::vector<size_t>> lists(1);
  for (const auto& [family, by_layouts] : choices) {
    size_t usual_count = 0;
    for (const auto& [layouts, members] : by_layouts)
      usual_count = std::max(usual_count, members.size());
    for (const auto& [layouts, members] : by_layouts) {
      std::vector<size_t>& list = members.size() == usual_count ? lists[0] : lists.emplace_back();
      list.insert(list.end(), members.begin(), members.end());
    }
  }
  std::ranges::sort(lists[0]);
  return lists;
}

// Makes active as many more of `modelled` as a caller who chooses among them needs.
void KeepNeeded(const DraftBucket& bucket, const DeviceFacts& device,
                std::span<DraftKernel* const> modelled, double max_loss) {
  bool has_fallback = false;
  for (const DraftKernel* kernel : modelled)
    has_fallback |= bucket.FamilyOf(*kernel).record.is_fallback;
  std::map<Hash128, uint32_t> numbers;
  ByName<int> classes;
  ByName<int> families;
  std::vector<PruneKernel> kernels;
  for (const DraftKernel* kernel : modelled) {
    const schema::FamilyT& family = bucket.FamilyOf(*kernel).record;
    PruneKernel& entry = kernels.emplace_back();
    entry.family = families.try_emplace(family.name, families.size()).first->second;
    entry.is_required = family.is_fallback || kernel->descriptor.state == schema::State::Active;
    // A fallback covers all that a built family does, but not what an external kernel does.
    if (!has_fallback || family.is_external) {
      entry.coverage_class =
          classes.try_emplace(CoverageOf(bucket, *kernel), classes.size()).first->second;
    }
    for (const auto& [key, sample] : kernel->samples) {
      entry.times.push_back(
          {numbers.try_emplace(key, numbers.size()).first->second, sample.time_ns});
    }
  }
  for (const std::vector<size_t>& list : ListsByLayouts(bucket, device, modelled)) {
    std::vector<PruneKernel> rivals;
    rivals.reserve(list.size());
    for (const size_t i : list) rivals.push_back(std::move(kernels[i]));
    const std::vector<bool> kept = ChooseKept(rivals, numbers.size(), max_loss);
    for (size_t i = 0; i < list.size(); ++i) {
      if (kept[i]) modelled[list[i]]->descriptor.state = schema::State::Active;
    }
  }
}

// Each kernel's loss on each problem that some kernel has a time for, by problem.
class LossEstimator {
 public:
  LossEstimator(const DraftBucket& bucket, const DeviceFacts& device,
                std::span<DraftKernel* const> kernels)
      : bucket_(bucket), device_(device), kernels_(kernels) {}

  // Empty if no kernel was timed on the problem.
  std::vector<double> Losses(Hash128 key) const {
    const Problem& problem = bucket_.problems.at(key).problem;
    std::vector<double> losses;
    std::vector<double> model_ratios;
    std::vector<double> modelled_ns;
    double best_ns = std::numeric_limits<double>::infinity();
    for (const DraftKernel* kernel : kernels_) {
      modelled_ns.push_back(ModelledNs(*kernel, problem));
      const auto sample = kernel->samples.find(key);
      if (sample == kernel->samples.end()) continue;
      best_ns = std::min<double>(best_ns, sample->second.time_ns);
      model_ratios.push_back(modelled_ns.back() / sample->second.time_ns);
    }
    if (model_ratios.empty()) return losses;
    std::sort(model_ratios.begin(), model_ratios.end());
    const double modelled_best_ns = best_ns * model_ratios[model_ratios.size() / 2];
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const auto sample = kernels_[i]->samples.find(key);
      const double ratio = sample != kernels_[i]->samples.end() ? sample->second.time_ns / best_ns
                           : kernels_[i]->failures.contains(key)
                               ? kFailedRatio
                               : kUntimedRatio * std::max(1.0, modelled_ns[i] / modelled_best_ns);
      losses.push_back(PortableLog(std::min(ratio, kFailedRatio)));
    }
    return losses;
  }

 private:
  static constexpr double kFailedRatio = 100;
  // So that a kernel is never kept on its model's word alone, in place of one that was timed.
  static constexpr double kUntimedRatio = 1.05;

  // Positive and finite.
  double ModelledNs(const DraftKernel& kernel, const Problem& problem) const {
    const Family& family = bucket_.FamilyOf(kernel);
    const schema::DescriptorT& descriptor = kernel.descriptor;
    const double time_ns = family.program.EvaluateOne(
        family.record.time_ns,
        {&problem, &device_, descriptor.parameters, descriptor.model->coefficients});
    constexpr double kLongest = std::numeric_limits<float>::max();
    return time_ns > 0 && time_ns < kLongest ? time_ns : kLongest;
  }

  const DraftBucket& bucket_;
  const DeviceFacts& device_;
  std::span<DraftKernel* const> kernels_;
};

// What would have been kept, had one problem never been timed.
struct KeptWithout {
  std::set<const DraftKernel*> kernels;
  double least_loss = 0;  // Of any of them, on that problem.
};

// Makes the fewest of `kernels` active.
std::map<Hash128, KeptWithout> KeepFewest(const DraftBucket& bucket, const DeviceFacts& device,
                                          std::span<DraftKernel* const> kernels) {
  const LossEstimator estimator(bucket, device, kernels);
  std::vector<Hash128> keys;
  LossTable losses;
  for (const auto& [key, problem] : bucket.problems) {
    std::vector<double> row = estimator.Losses(key);
    if (row.empty()) continue;
    keys.push_back(key);
    losses.push_back(std::move(row));
  }
  if (losses.empty()) return {};
  const FewestKernels fewest = ChooseFewest(losses, bucket.max_kernels);
  for (const size_t i : fewest.kept) kernels[i]->descriptor.state = schema::State::Active;

  std::map<Hash128, KeptWithout> without;
  for (size_t problem = 0; problem < keys.size(); ++problem) {
    KeptWithout& kept = without[keys[problem]];
    kept.least_loss = std::numeric_limits<double>::infinity();
    for (const size_t i : fewest.kept_without[problem % fewest.kept_without.size()]) {
      kept.kernels.insert(kernels[i]);
      kept.least_loss = std::min(kept.least_loss, losses[problem][i]);
    }
  }
  return without;
}

// The logarithm of the first pick's time over the best. `kept` may be null.
double PickLoss(std::span<const HeldOutTime> times, const KeptWithout* kept) {
  const HeldOutTime* pick = nullptr;
  double best_ns = std::numeric_limits<double>::infinity();
  const auto rank_of = [&](const HeldOutTime& time) {
    const bool is_offered = kept ? kept->kernels.contains(time.kernel)
                                 : time.kernel->descriptor.state == schema::State::Active;
    return std::pair(!is_offered, time.predicted_ns);
  };
  for (const HeldOutTime& time : times) {
    best_ns = std::min(best_ns, time.measured_ns);
    if (!pick || rank_of(time) < rank_of(*pick)) pick = &time;
  }
  if (kept && rank_of(*pick).first) return kept->least_loss;
  return PortableLog(pick->measured_ns / best_ns);
}

}  // namespace

void ChooseActiveKernels(const DeviceFacts& device, const HeldOutTimes& held_out,
                         DraftBucket* bucket) {
  std::map<Hash128, KeptWithout> kept_without;
  if (bucket->is_pruned || bucket->keeps_fewest) {
    std::vector<DraftKernel*> kernels = ModelledKernels(bucket);
    // Fallbacks stay active, and do not count among the fewest.
    std::erase_if(kernels, [&](const DraftKernel* kernel) {
      return bucket->keeps_fewest && bucket->FamilyOf(*kernel).record.is_fallback;
    });
    for (DraftKernel* kernel : kernels) kernel->descriptor.state = schema::State::Inactive;
    const std::vector<std::vector<DraftKernel*>> lists = ListsByApi(*bucket, kernels);
    for (const std::vector<DraftKernel*>& list : lists) {
      if (bucket->keeps_fewest) {
        kept_without = KeepFewest(*bucket, device, list);
      } else {
        const bool is_for_cuda_alone = &list != &lists.front();
        KeepNeeded(*bucket, device, list,
                   is_for_cuda_alone ? kMaxCudaPruningLoss : kMaxPruningLoss);
      }
    }
  }

  double count = 0, total_loss = 0, worst_loss = 0;
  for (const auto& [key, times] : held_out) {
    if (times.size() < 2) continue;
    const auto kept = kept_without.find(key);
    const double loss = PickLoss(times, kept == kept_without.end() ? nullptr : &kept->second);
    count += 1;
    total_loss += loss;
    worst_loss = std::max(worst_loss, loss);
  }
  constexpr double kFewestScoredProblems = 4;
  const bool can_tell = count >= kFewestScoredProblems;
  bucket->pick_share = can_tell ? static_cast<float>(PortableExp(-total_loss / count)) : -1;
  bucket->worst_pick_share = can_tell ? static_cast<float>(PortableExp(-worst_loss)) : -1;
}

}  // namespace planreg::internal
