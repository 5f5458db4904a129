// The stages that cover a bucket and train its models. bucket_finish.cc has the later ones.
#include "importer/tuner/search/bucket_search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "importer/tuner/device/checker.h"
#include "importer/tuner/search/neighbours.h"

namespace planreg::importer {
namespace {

using internal::Error;

// Every kernel is timed on this many problems, before any model can judge it.
constexpr size_t kFirstProblems = 12;
constexpr int kDefaultExploreLimit = 64;
// A pair that the models put this far behind the best is not worth timing.
constexpr double kWorthTimingRatio = 1.6;
// A model with fewer samples than this may be far out, so its kernel may be further behind.
constexpr size_t kSamplesOfASureModel = 3 * kFirstProblems;
constexpr double kWorthTimingRatioIfUnsure = 10;

bool IsInOpenCl(const Prediction& fit) { return fit.kernel->is_in_opencl(); }

// Kernels in order of their first trial, each with all its trials, so that a worker keeps the
// device.
void GroupByKernel(std::vector<Trial>* trials) {
  std::map<const SearchedKernel*, size_t> places;
  for (const Trial& trial : *trials) places.try_emplace(trial.kernel, places.size());
  std::stable_sort(trials->begin(), trials->end(), [&](const Trial& a, const Trial& b) {
    return places[a.kernel] < places[b.kernel];
  });
}

}  // namespace

BucketSearch::BucketSearch(const BuildOptions& options, const Target& target,
                           const DeviceInfo& device, WorkerPool* workers, std::string draft_prefix,
                           Observer observer)
    : options_(options),
      target_(target),
      workers_(workers),
      observer_(std::move(observer)),
      table_(device, target.likes[0], std::move(draft_prefix)) {}

bool BucketSearch::NoteIfLate(Clock::time_point deadline) {
  const bool is_past = Clock::now() >= deadline;
  ran_out_of_time_ |= is_past;
  return is_past;
}

Status BucketSearch::AddPresets(const FamilyDefinition& family, const ParameterSpace& within) {
  PLANREG_ASSIGN(const auto combinations,
                 internal::At(family.origin, importer::Enumerate(family.presets)));
  for (const ParameterValues& values : combinations) {
    if (Contains(within, values)) PLANREG_TRY(table_.Add(family, values).status());
  }
  return {};
}

Status BucketSearch::Enumerate() {
  for (const FamilyDefinition& family : options_.families) {
    if (!family.Serves(target_.likes[0]) ||
        !CheckLaunchable(*workers_->device().backend, family.spec).ok())
      continue;
    families_.push_back(&family);
    if (family.spec.is_fallback || options_.kernels.empty()) {
      PLANREG_TRY(AddPresets(family, family.space));
      if (options_.explore && !family.spec.is_fallback)
        explorations_.push_back({&family, family.space, *options_.explore});
      continue;
    }
    for (const PartialDescriptor& wanted : options_.kernels) {
      if (wanted.family != family.spec.name) continue;
      PLANREG_ASSIGN(const ParameterSpace space, Narrow(family, wanted));
      PLANREG_TRY(AddPresets(family, space));
      // A bare family name means its presets, and a partial descriptor a search of the open keys.
      const int limit = options_.explore.value_or(wanted.values.empty() ? 0 : kDefaultExploreLimit);
      explorations_.push_back({&family, space, limit});
    }
  }
  if (families_.empty()) {
    return Error(StatusCode::kUnsupported, "no family has kernels for '{}'",
                 target_.likes[0].ToString());
  }
  source_.emplace(families_[0], LimitsFor(workers_->device().info, workers_->device().memory_bytes),
                  options_.seed);
  runner_.emplace(workers_, &table_, &*source_);
  PLANREG_TRY(table_.Refresh());
  if (!target_.is_reorder()) PLANREG_TRY(RefuseUncovered());
  training_ = ChooseTrainingSet(target_, &table_, &*source_);
  return {};
}

Status BucketSearch::RefuseUncovered() {
  for (const auto* problems : {&target_.exact, &target_.likes}) {
    for (const Problem& problem : *problems) {
      if (!table_.Rank(problem).empty()) continue;
      for (const SearchedKernel& kernel : table_.kernels()) {
        for (const auto& [key, finding] : kernel.findings) {
          if (!kernel.is_rejected || finding.outcome.succeeded()) continue;
          return Error(StatusCode::kDeviceError, "no kernel works for '{}': {}: {}: {}",
                       problem.ToString(), kernel.name, FailureWords(*finding.outcome.failure),
                       finding.outcome.message);
        }
      }
      return Error(StatusCode::kUnsupported, "'{}' is not supported: {}", problem.ToString(),
                   table_.selector().Explain(problem, {.scope = Scope::kEnumerated}).reason);
    }
  }
  return {};
}

// A fallback is slow, so its first problems are the smallest of twice as many. A kernel that no
// random problem fits is left for the workload's.
std::vector<Trial> BucketSearch::FirstTrials(std::span<SearchedKernel* const> kernels) {
  std::map<SearchedKernel*, std::vector<Trial>> lists;
  for (SearchedKernel* kernel : kernels) lists[kernel];
  for (const TrainingProblem& entry : training_) {
    for (const Prediction& fit : table_.Rank(*entry.problem)) {
      const auto list = lists.find(fit.kernel);
      if (list == lists.end() ||
          list->second.size() >= kFirstProblems * (fit.kernel->is_fallback() ? 2 : 1))
        continue;
      list->second.push_back({fit.kernel, entry.problem, entry.like});
    }
  }
  std::vector<Trial> trials;
  for (SearchedKernel* kernel : kernels) {
    std::vector<Trial>& list = lists[kernel];
    std::stable_sort(list.begin(), list.end(), [](const Trial& a, const Trial& b) {
      return a.problem->OperationCount() < b.problem->OperationCount();
    });
    trials.insert(trials.end(), list.begin(), list.begin() + std::min(list.size(), kFirstProblems));
  }
  return trials;
}

Status BucketSearch::Cover() {
  observer_("building the fallback", 0);
  std::vector<SearchedKernel*> fallbacks;
  for (SearchedKernel& kernel : table_.kernels()) {
    if (kernel.is_fallback()) fallbacks.push_back(&kernel);
  }
  PLANREG_TRY(runner_->Time(FirstTrials(fallbacks), JobKind::kTime, {}));
  PLANREG_TRY(table_.Refresh());
  for (const SearchedKernel* kernel : fallbacks) {
    if (!kernel->findings.empty() || runner_->first_unknown().empty()) continue;
    return Error(StatusCode::kDeviceError, "{} could not be checked: {}", kernel->name,
                 runner_->first_unknown());
  }
  return target_.is_reorder() ? Status() : RefuseUncovered();
}

// Kernels by shared program. Families take turns, in the order of their presets, with the family
// that fits most first; programs that fit nothing in the workload come last.
std::vector<std::vector<SearchedKernel*>> BucketSearch::ProgramsInOrder() {
  std::set<const SearchedKernel*> useful;
  for (const Problem& problem : target_.exact) {
    for (const Prediction& fit : table_.Rank(problem)) useful.insert(fit.kernel);
  }
  std::vector<SearchedKernel*> tunable;
  for (SearchedKernel& kernel : table_.kernels()) {
    if (!kernel.is_fallback()) tunable.push_back(&kernel);
  }
  std::map<const FamilyDefinition*, int> fit_counts;
  for (const TrainingProblem& entry : training_) {
    for (const Prediction& fit : table_.Rank(*entry.problem)) ++fit_counts[fit.kernel->family];
  }
  struct Entry {
    std::vector<SearchedKernel*> kernels;
    bool misses_workload = true;
    int turn = 0;
  };
  std::vector<Entry> entries;
  std::map<std::string, size_t> places;
  for (const Trial& trial : FirstTrials(tunable)) {
    const auto [place, is_new] = places.try_emplace(runner_->ProgramOf(trial), entries.size());
    Entry& entry = is_new ? entries.emplace_back() : entries[place->second];
    if (entry.kernels.empty() || entry.kernels.back() != trial.kernel)
      entry.kernels.push_back(trial.kernel);
    entry.misses_workload &= !useful.contains(trial.kernel);
  }
  std::map<std::pair<const FamilyDefinition*, bool>, int> turns;
  for (Entry& entry : entries)
    entry.turn = turns[{entry.kernels[0]->family, entry.misses_workload}]++;
  const auto order = [&](const Entry& entry) {
    const FamilyDefinition* family = entry.kernels[0]->family;
    return std::tuple(family->is_built_in, entry.misses_workload, entry.turn, -fit_counts[family]);
  };
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const Entry& a, const Entry& b) { return order(a) < order(b); });
  std::vector<std::vector<SearchedKernel*>> programs;
  for (size_t i = options_.shard; i < entries.size(); i += options_.shard_count)
    programs.push_back(std::move(entries[i].kernels));
  return programs;
}

// Waves grow, so that a short budget ends with whole kernels and a long one keeps all workers busy.
Status BucketSearch::TimePresets(const Deadlines& deadlines) {
  const std::vector<std::vector<SearchedKernel*>> programs = ProgramsInOrder();
  for (size_t next = 0, wave = workers_->size(); next < programs.size(); wave *= 2) {
    observer_("compiling and checking", kProgressAtTraining * next / programs.size());
    std::vector<SearchedKernel*> kernels;
    for (size_t i = 0; i < wave && next < programs.size(); ++i, ++next) {
      kernels.insert(kernels.end(), programs[next].begin(), programs[next].end());
    }
    PLANREG_TRY(runner_->Time(FirstTrials(kernels), JobKind::kTime, deadlines));
    NoteIfLate(deadlines.start_by);
  }
  return {};
}

// The five kernels that come nearest to the best time on the problems that they were timed on.
std::vector<ParameterValues> BucketSearch::BestOf(const FamilyDefinition& family) {
  constexpr size_t kGuides = 5;
  std::vector<std::pair<double, ParameterValues>> scored;
  for (const SearchedKernel& kernel : table_.kernels()) {
    double loss = 0;
    int count = 0;
    for (const auto& [key, finding] : kernel.findings) {
      if (!finding.outcome.succeeded()) continue;
      loss += std::log(finding.outcome.time_ns / table_.BestTimeOn(*finding.problem));
      ++count;
    }
    if (kernel.family == &family && count > 0 && !kernel.is_rejected)
      scored.emplace_back(loss / count, kernel.values);
  }
  std::sort(scored.begin(), scored.end());
  std::vector<ParameterValues> best;
  for (size_t i = 0; i < std::min(kGuides, scored.size()); ++i) best.push_back(scored[i].second);
  return best;
}

Status BucketSearch::Explore(Exploration* exploration, const Deadlines& deadlines) {
  const FamilyDefinition& family = *exploration->family;
  internal::Random random(options_.seed + options_.shard);
  for (int& left = exploration->limit; left > 0;) {
    observer_("exploring " + family.spec.name, kProgressAtTraining);
    std::vector<SearchedKernel*> wave;
    const size_t wave_size = std::min<size_t>(left, 2 * workers_->size());
    for (const ParameterValues& values : ProposeNear(exploration->space, BestOf(family), &random)) {
      if (wave.size() == wave_size || table_.is_full()) break;
      if (table_.IsExactOnly(family, values)) continue;
      const size_t known = table_.kernels().size();
      PLANREG_ASSIGN(SearchedKernel * kernel, table_.Add(family, values));
      if (table_.kernels().size() > known) wave.push_back(kernel);
    }
    if (wave.empty()) break;
    left -= static_cast<int>(wave.size());
    PLANREG_TRY(table_.Refresh());
    PLANREG_TRY(runner_->Time(FirstTrials(wave), JobKind::kTime, deadlines));
    const bool was_sampled = std::any_of(
        wave.begin(), wave.end(), [](const auto* kernel) { return !kernel->findings.empty(); });
    if (NoteIfLate(deadlines.start_by) && !was_sampled) break;
  }
  return {};
}

// Times kernels on the rest of the training set, in rounds that double. Between rounds the models
// are refitted, to skip the pairs that are far from winning.
Status BucketSearch::TimeTrainingSet(const Deadlines& deadlines) {
  for (size_t next = 0, round = 2 * kFirstProblems; next < training_.size(); round = next) {
    observer_("timing",
              std::lerp(kProgressAtTraining, kProgressAtWorkload, 1.0 * next / training_.size()));
    if (next == 0 || !NoteIfLate(deadlines.start_by)) PLANREG_TRY(table_.Refresh());
    const size_t end = std::min(training_.size(), next + round);
    // In slices, so that a deadline leaves all kernels with about the same problems.
    for (constexpr size_t kSlice = 16; next < end;) {
      std::vector<Trial> trials;
      for (const size_t slice_end = std::min(end, next + kSlice); next < slice_end; ++next) {
        const auto [problem, like] = training_[next];
        const std::vector<Prediction> fits = table_.Rank(*problem, Scope::kTimed);
        const auto in_opencl = std::ranges::find_if(fits, IsInOpenCl);
        for (const Prediction& fit : fits) {
          const double best_ns = IsInOpenCl(fit) ? in_opencl->time_ns : fits[0].time_ns;
          const bool has_few_samples =
              fit.kernel->findings.size() < kSamplesOfASureModel && !fit.kernel->is_fallback();
          const double ratio = has_few_samples ? kWorthTimingRatioIfUnsure : kWorthTimingRatio;
          trials.push_back({fit.kernel, problem, like, fit.time_ns <= ratio * best_ns});
        }
      }
      GroupByKernel(&trials);
      PLANREG_TRY(runner_->Time(trials, JobKind::kTime, {deadlines.start_by, deadlines.start_by}));
    }
  }
  NoteIfLate(deadlines.start_by);
  return {};
}

Status BucketSearch::CountWork(WorkCount* work) {
  // The models pass over the rest.
  constexpr double kTimedShare = 0.75;
  constexpr size_t kTimingsOfAWorkloadProblem = 8;
  const size_t known_before = workers_->samples_reused();
  const auto count_fits = [&](const Problem& problem, JobKind kind) {
    const std::vector<Prediction> fits = table_.Rank(problem);
    for (const Prediction& fit : fits)
      workers_->Recall({kind, fit.kernel->name, fit.kernel->revision, "", &problem});
    return fits.size();
  };
  double samples = 0;
  for (const TrainingProblem& entry : training_) {
    samples += kTimedShare * static_cast<double>(count_fits(*entry.problem, JobKind::kTime)) /
               static_cast<double>(options_.shard_count);
  }
  for (const Problem& problem : target_.exact) {
    samples += static_cast<double>(
        std::min(count_fits(problem, JobKind::kTimeClosely), kTimingsOfAWorkloadProblem));
  }
  work->kernels += table_.kernels().size();
  work->programs += ProgramsInOrder().size() + 1;
  for (const Exploration& exploration : explorations_) {
    const auto added = static_cast<size_t>(exploration.limit);
    samples += kTimedShare * static_cast<double>(added * training_.size()) / 2;
    work->kernels += added;
    work->programs += added;
  }
  const auto known = static_cast<double>(workers_->samples_reused() - known_before);
  work->samples += static_cast<size_t>(std::max(samples - known, 0.0));
  return {};
}

Status BucketSearch::Tune(Clock::time_point end) {
  const Clock::time_point start = Clock::now();
  const auto until = [&](StageEnd stage) -> Deadlines {
    if (end == Clock::time_point::max()) return {};
    const double seconds = Seconds(end - start).count();
    return {After(start, stage.start_by * seconds), After(start, stage.finish_by * seconds)};
  };
  ran_out_of_time_ = false;
  for (SearchedKernel& kernel : table_.kernels()) kernel.extensions.clear();
  const bool has_workload = !target_.exact.empty();
  const bool explores = std::any_of(explorations_.begin(), explorations_.end(),
                                    [](const auto& entry) { return entry.limit > 0; });
  PLANREG_TRY(table_.Refresh());
  if (options_.calibration_only && families_[0]->spec.cost_model == CostModel::kAnalytic) {
    return CheckWithoutTiming(until(kUntimedChecksEnd));
  }
  PLANREG_TRY(TimePresets(until(explores ? kPresetsEndBeforeExploring : kPresetsEnd)));
  for (Exploration& exploration : explorations_)
    PLANREG_TRY(Explore(&exploration, until(kExploringEnds)));
  PLANREG_TRY(TimeTrainingSet(until(has_workload ? kTrainingEndsBeforeAWorkload : kTrainingEnds)));
  PLANREG_TRY(MeasureWorkload(until(kWorkloadEnds)));
  if (options_.specialize) PLANREG_TRY(Specialize(until(kWorkloadEnds)));
  PLANREG_TRY(TryExtensions(until(kExtensionsEnd)));
  LimitToTriedTypes();
  return table_.Refresh();
}

}  // namespace planreg::importer
