#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "importer/tuner/search/build.h"
#include "importer/tuner/search/extensions.h"
#include "importer/tuner/search/training_set.h"
#include "importer/tuner/search/trials.h"

namespace planreg::importer {

// Finds and times the kernels of one bucket; docs/reference/building.md describes the stages.
class BucketSearch {
 public:
  // Told what the search is doing, and how much of its tuning is done.
  using Observer = std::function<void(std::string_view activity, double fraction)>;

  // The options, the workers and the target must outlive the search.
  BucketSearch(const BuildOptions& options, const Target& target, const DeviceInfo& device,
               WorkerPool* workers, std::string draft_prefix, Observer observer);

  // Lists the descriptors and draws the problems, and runs nothing. Call it first. It fails if some
  // problem of the target has no kernel.
  Status Enumerate();

  // Checks and times the fallbacks. It has no deadline, and fails if some problem of the target has
  // no kernel that works.
  Status Cover();

  // Everything else, in the time until `end`. Outcomes that are already known are taken in even
  // when there is no time at all. Called again, it goes on with what it had no time for.
  Status Tune(Clock::time_point end);

  // In place of those two: adds about how much they would have to do.
  Status CountWork(WorkCount* work);

  KernelTable& table() { return table_; }
  bool ran_out_of_time() const { return ran_out_of_time_; }
  size_t CountExactResults() const;

 private:
  struct Exploration {
    const FamilyDefinition* family;
    ParameterSpace space;
    int limit;  // Descriptors that may still be added.
  };

  Status AddPresets(const FamilyDefinition& family, const ParameterSpace& within);
  Status RefuseUncovered();
  std::vector<Trial> FirstTrials(std::span<SearchedKernel* const> kernels);
  std::vector<std::vector<SearchedKernel*>> ProgramsInOrder();
  Status TimePresets(const Deadlines& deadlines);
  std::vector<ParameterValues> BestOf(const FamilyDefinition& family);
  Status Explore(Exploration* exploration, const Deadlines& deadlines);
  Status TimeTrainingSet(const Deadlines& deadlines);
  const Problem* LikeOf(const Problem& problem);
  Status MeasureWorkload(const Deadlines& deadlines);
  Status Specialize(const Deadlines& deadlines);
  Status CheckWithoutTiming(const Deadlines& deadlines);
  Status TryExtensions(const Deadlines& deadlines);
  void LimitToTriedTypes();
  // Whether the deadline has passed, which then counts as running out of time.
  bool NoteIfLate(Clock::time_point deadline);

  const BuildOptions& options_;
  const Target& target_;
  WorkerPool* workers_;
  Observer observer_;
  std::vector<const FamilyDefinition*> families_;
  std::optional<ProblemSource> source_;
  KernelTable table_;
  std::optional<TrialRunner> runner_;
  std::vector<Exploration> explorations_;
  std::vector<TrainingProblem> training_;
  std::map<std::string, const Problem*> workload_likes_;
  std::vector<Variation> variations_;
  bool ran_out_of_time_ = false;
};

}  // namespace planreg::importer
