// The stages of a bucket's search that follow the training of its models.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "importer/tuner/search/bucket_search.h"
#include "lib/problem/variables.h"
#include "lib/store/conditions.h"

namespace planreg::importer {
namespace {

// The best of the models' first few picks is almost always the best of all.
constexpr size_t kPicksToMeasure = 8;
constexpr size_t kPicksForConstantWeights = 3;
constexpr double kWorthMeasuringRatio = 2;
constexpr double kRunsOfACloseTiming = 4;  // Of a kernel that is slow enough to matter.

// The first picks among all kernels, and among those that OpenCL can launch.
void AddRivals(std::vector<Prediction> ranking, size_t most,
               std::set<const SearchedKernel*>* rivals) {
  const auto add_first = [&] {
    for (const Prediction& fit : std::span(ranking).first(std::min(most, ranking.size()))) {
      if (fit.time_ns <= kWorthMeasuringRatio * ranking[0].time_ns) rivals->insert(fit.kernel);
    }
  };
  add_first();
  std::erase_if(ranking, [](const Prediction& fit) { return !fit.kernel->is_in_opencl(); });
  add_first();
}

// The fastest kernel on a problem, and if that differs, the fastest that OpenCL can launch.
std::vector<const SearchedKernel*> WinnersOn(const Problem& problem, const KernelTable& table) {
  std::vector<const SearchedKernel*> timed;
  for (const SearchedKernel& kernel : table.kernels()) {
    if (kernel.TimeOn(problem)) timed.push_back(&kernel);
  }
  std::ranges::stable_sort(timed, {}, [&](const auto* kernel) { return *kernel->TimeOn(problem); });
  if (timed.empty()) return {};
  const auto in_opencl = std::ranges::find_if(timed, &SearchedKernel::is_in_opencl);
  if (in_opencl == timed.begin() || in_opencl == timed.end()) return {timed[0]};
  return {timed[0], *in_opencl};
}

// A specialised kernel differs from the winner in one parameter, whose new value makes it
// exact-only.
std::vector<ParameterValues> SpecialisationsOf(const SearchedKernel& winner, KernelTable* table) {
  std::vector<ParameterValues> all;
  for (size_t i = 0; i < winner.values.size(); ++i) {
    ParameterValues values = winner.values;
    for (const int64_t value : winner.family->space[i]) {
      values[i] = value;
      if (table->IsExactOnly(*winner.family, values)) all.push_back(values);
    }
  }
  return all;
}

}  // namespace

const Problem* BucketSearch::LikeOf(const Problem& problem) {
  return workload_likes_.try_emplace(internal::TraitsExpression(problem), &problem).first->second;
}

// All problems get their first pick measured together with its nearest rivals, since a measured
// result outranks any model. The costliest problems come first.
Status BucketSearch::MeasureWorkload(const Deadlines& deadlines) {
  if (target_.exact.empty()) return {};
  PLANREG_TRY(table_.Refresh());
  constexpr size_t kSlice = 16;
  for (size_t first = 0; first < target_.exact.size(); first += kSlice) {
    observer_("measuring the workload", std::lerp(kProgressAtWorkload, kProgressAtExtensions,
                                                  1.0 * first / target_.exact.size()));
    std::vector<Trial> trials;
    double seconds_left = Seconds(deadlines.finish_by - Clock::now()).count();
    for (const Problem& problem :
         std::span(target_.exact).subspan(first, std::min(kSlice, target_.exact.size() - first))) {
      const std::vector<Prediction> fits = table_.Rank(problem);
      // An engine that reorders its weights only once may be best served by other kernels.
      std::set<const SearchedKernel*> rivals;
      AddRivals(table_.Rank(problem, Scope::kEnumerated, true), kPicksForConstantWeights, &rivals);
      AddRivals(fits, kPicksToMeasure, &rivals);
      for (size_t i = 0; i < fits.size(); ++i) {
        const SearchedKernel& kernel = *fits[i].kernel;
        const bool is_rival = rivals.contains(&kernel);
        // A user's kernel may have reqs so narrow that only the workload meets them.
        const bool is_untried =
            !kernel.family->is_built_in && kernel.findings.size() < kPicksToMeasure;
        const double seconds =
            std::isfinite(fits[i].time_ns) ? kRunsOfACloseTiming * 1e-9 * fits[i].time_ns : 0;
        const bool is_wanted = (is_rival || is_untried) && seconds < seconds_left;
        seconds_left -= is_wanted ? seconds : 0;
        ran_out_of_time_ |= i == 0 && !is_wanted;
        trials.push_back({fits[i].kernel, &problem, LikeOf(problem), is_wanted});
      }
    }
    PLANREG_TRY(runner_->Time(trials, JobKind::kTimeClosely, deadlines));
  }
  NoteIfLate(deadlines.finish_by);
  return {};
}

Status BucketSearch::Specialize(const Deadlines& deadlines) {
  observer_("specialising", kProgressAtExtensions);
  std::vector<Trial> trials;
  for (const Problem& problem : target_.exact) {
    for (const SearchedKernel* winner : WinnersOn(problem, table_)) {
      for (const ParameterValues& values : SpecialisationsOf(*winner, &table_)) {
        if (table_.is_full()) break;
        PLANREG_ASSIGN(SearchedKernel * specialised, table_.Add(*winner->family, values));
        if (specialised) trials.push_back({specialised, &problem, &problem, true, true});
      }
    }
  }
  PLANREG_TRY(table_.Refresh());
  // In slices, since all of a slice is compiled before any of it is timed.
  const size_t slice = 2 * workers_->size();
  for (size_t first = 0; first < trials.size(); first += slice) {
    PLANREG_TRY(
        runner_->Time(std::span(trials).subspan(first, std::min(slice, trials.size() - first)),
                      JobKind::kTimeClosely, deadlines));
  }
  NoteIfLate(deadlines.start_by);
  return {};
}

// Leaves the choice to the calibration.
Status BucketSearch::CheckWithoutTiming(const Deadlines& deadlines) {
  observer_("compiling and checking", 0);
  std::vector<SearchedKernel*> open;
  for (const std::vector<SearchedKernel*>& program : ProgramsInOrder()) {
    open.insert(open.end(), program.begin(), program.end());
  }
  const auto record = [](SearchedKernel* kernel, bool works) {
    kernel->extensions.push_back({"checked", "1", works});
  };
  for (const Problem& like : target_.likes) {
    PLANREG_TRY(runner_->TryOut(open, like, deadlines, record, true));
    std::erase_if(open, [](const SearchedKernel* kernel) { return !kernel->extensions.empty(); });
  }
  NoteIfLate(deadlines.start_by);
  return table_.Refresh();
}

Status BucketSearch::TryExtensions(const Deadlines& deadlines) {
  variations_ = VariationsOf(target_.likes[0]);
  if (variations_.empty()) return {};
  observer_("trying extensions", kProgressAtExtensions);
  PLANREG_TRY(table_.Refresh(Pruning::kOn));
  std::set<const SearchedKernel*> kept;
  for (const TrainingProblem& entry : training_) {
    for (const Prediction& fit : table_.Rank(*entry.problem, Scope::kActive))
      kept.insert(fit.kernel);
  }
  std::vector<SearchedKernel*> open;
  for (SearchedKernel& kernel : table_.kernels()) {
    const bool is_users = !kernel.family->is_built_in && !kernel.findings.empty();
    if (!kernel.is_rejected && (is_users || kept.contains(&kernel))) open.push_back(&kernel);
  }
  for (const Variation& variation : variations_) {
    const bool is_combined = variation.extensions.size() > 1;
    std::set<const SearchedKernel*> settled;
    const auto record = [&](SearchedKernel* kernel, bool works) {
      if (is_combined && !works) return;
      if (is_combined) settled.insert(kernel);
      for (const Extension& extension : variation.extensions) {
        kernel->extensions.push_back({extension.name, extension.condition, works});
      }
    };
    PLANREG_TRY(runner_->TryOut(open, variation.like, deadlines, record));
    std::erase_if(open, [&](const SearchedKernel* kernel) { return settled.contains(kernel); });
  }
  NoteIfLate(deadlines.start_by);
  return {};
}

// A bucket holds all types of one size. The built-in families are tested on them all, but nothing
// says that a user's kernel for f16 can read bf16.
void BucketSearch::LimitToTriedTypes() {
  for (SearchedKernel& kernel : table_.kernels()) {
    if (kernel.family->is_built_in) continue;
    std::set<std::string> tried;
    for (const auto& [key, finding] : kernel.findings)
      tried.insert("(" + TypesExpression(*finding.problem) + ")");
    for (const Variation& variation : variations_) {
      const bool works = std::any_of(
          kernel.extensions.begin(), kernel.extensions.end(), [&](const Extension& entry) {
            return entry.works && entry.name == variation.extensions[0].name;
          });
      if (works) tried.insert("(" + TypesExpression(variation.like) + ")");
    }
    if (tried.empty()) continue;
    kernel.extensions.push_back({std::string(internal::kUntriedTypes),
                                 fmt::format("!({})", fmt::join(tried, " || ")), false});
  }
}

size_t BucketSearch::CountExactResults() const {
  return std::count_if(target_.exact.begin(), target_.exact.end(), [this](const Problem& problem) {
    return std::isfinite(table_.BestTimeOn(problem));
  });
}

}  // namespace planreg::importer
