#include "importer/tuner/search/training_set.h"

#include <algorithm>
#include <map>
#include <set>

#include "importer/operations/operation.h"
#include "lib/problem/normal.h"
#include "lib/problem/trait_words.h"

namespace planreg::importer {
namespace {

constexpr size_t kMaxRealisticDraws = 4000;
constexpr int kProblemsForAKernel = 16;

// A family with more kernels has finer choices to learn. A sample costs a CPU ten times as long.
// Kernels that are bound by memory are quick to time, and have launch, cache and memory regimes.
int ProblemsForAFamily(const FamilySpec& family, int kernel_count, const Problem& like,
                       bool is_gpu) {
  const bool is_analytic_on_gpu = is_gpu && family.cost_model == CostModel::kAnalytic;
  // These are the fastest kernels by far, so their samples are cheap, and their picks count most.
  const bool is_foremost = family.api == Api::kCuda && SuitsTensorCores(like) &&
                           internal::ElementBits(like.traits().src_type) == 16;
  const int usual = is_analytic_on_gpu ? 300
                    : is_foremost      ? std::clamp(26 * kernel_count, 72, 1500)
                    : is_gpu           ? std::clamp(9 * kernel_count, 72, 640)
                                       : std::clamp(3 * kernel_count, 48, 160);
  const auto training_size = ToolsFor(like).training_size;
  return training_size != nullptr ? training_size(like, usual, is_analytic_on_gpu) : usual;
}

}  // namespace

std::vector<TrainingProblem> ChooseTrainingSet(const Target& target, KernelTable* table,
                                               ProblemSource* source) {
  std::vector<TrainingProblem> chosen;
  // A workload problem has close timings only: a registry could not tell the two kinds apart.
  std::set<internal::Hash128> seen;
  for (const Problem& problem : target.exact) seen.insert(internal::KeyOf(problem));
  std::map<std::string, std::set<const SearchedKernel*>> served_by_regime;
  for (const Problem& like : target.likes) {
    std::set<const SearchedKernel*>& served = served_by_regime[ToolsFor(like).regime(like)];
    std::map<const SearchedKernel*, int> kernel_needs;
    std::map<const FamilyDefinition*, int> family_needs;
    for (const SearchedKernel& kernel : table->kernels()) {
      if (served.contains(&kernel)) continue;
      kernel_needs[&kernel] = kProblemsForAKernel;
      ++family_needs[kernel.family];
    }
    for (auto& [family, need] : family_needs)
      need = ProblemsForAFamily(family->spec, need, like, table->selector().device().is_gpu);

    for (size_t draw = 0; draw < kMaxRealisticDraws && !kernel_needs.empty(); ++draw) {
      const Problem& problem = source->Realistic(like, draw);
      const std::vector<Prediction> fits = table->Rank(problem);
      const bool is_needed = std::any_of(fits.begin(), fits.end(), [&](const Prediction& fit) {
        return kernel_needs[fit.kernel] > 0 || family_needs[fit.kernel->family] > 0;
      });
      if (!is_needed || !seen.insert(internal::KeyOf(problem)).second) continue;
      chosen.push_back({&problem, &like});
      std::set<const FamilyDefinition*> families;
      for (const Prediction& fit : fits) {
        served.insert(fit.kernel);
        --kernel_needs[fit.kernel];
        if (families.insert(fit.kernel->family).second) --family_needs[fit.kernel->family];
      }
    }
  }
  return chosen;
}

}  // namespace planreg::importer
