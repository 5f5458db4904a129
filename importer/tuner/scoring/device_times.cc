#include "importer/tuner/scoring/device_times.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/store/format.h"
#include "lib/store/snapshot.h"

namespace planreg::importer {
namespace {

// A run this many times the pick's counts as it is, with no repeats.
constexpr double kNoRivalRatio = 4;
// The least of many noisy times is too low, so the leaders are timed again.
constexpr size_t kLeaders = 4;
constexpr size_t kProblemsInASlice = 24;

struct Entrant {
  Job job;
  bool is_pick = false;
  std::optional<Outcome> outcome;
};

class ExhaustiveTimer {
 public:
  ExhaustiveTimer(const ExhaustiveSearch& search, const Registry& registry,
                  const Selector& selector, WorkerPool* workers)
      : search_(search), selector_(selector), workers_(workers) {
    for (const internal::Family& family : RegistryAccess::Of(registry).families())
      revisions_[family.record.name] += family.record.revision;
  }

  Status TimeSlice(std::span<TrueTimes> truths) {
    std::vector<std::vector<Entrant>> fields;
    for (const TrueTimes& truth : truths) {
      PLANREG_ASSIGN(fields.emplace_back(), EntrantsFor(truth.problem));
    }
    std::vector<Entrant*> round;
    for (std::vector<Entrant>& field : fields) {
      for (Entrant& entrant : field) round.push_back(&entrant);
    }
    PLANREG_TRY(Run(JobKind::kEvaluate, round));
    round.clear();
    for (std::vector<Entrant>& field : fields) {
      std::stable_sort(field.begin(), field.end(),
                       [](const Entrant& a, const Entrant& b) { return TimeOf(a) < TimeOf(b); });
      if (!IsComplete(field)) continue;
      for (size_t i = 0; i < field.size(); ++i) {
        if (i >= kLeaders && !field[i].is_pick) continue;
        field[i].job.cut_off_ns = Job().cut_off_ns;
        field[i].outcome.reset();
        round.push_back(&field[i]);
      }
    }
    PLANREG_TRY(Run(JobKind::kEvaluateClosely, round));
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!IsComplete(fields[i])) continue;
      for (const Entrant& entrant : fields[i]) {
        if (std::isfinite(TimeOf(entrant)))
          truths[i].times_ns[entrant.job.kernel] = TimeOf(entrant);
      }
    }
    return {};
  }

 private:
  static double TimeOf(const Entrant& entrant) {
    return entrant.outcome && entrant.outcome->time_ns > 0
               ? entrant.outcome->time_ns
               : std::numeric_limits<double>::infinity();
  }

  static bool IsComplete(const std::vector<Entrant>& field) {
    return std::all_of(field.begin(), field.end(),
                       [](const Entrant& entrant) { return entrant.outcome.has_value(); });
  }

  Result<std::vector<Entrant>> EntrantsFor(const Problem& problem) {
    std::vector<Entrant> entrants;
    Candidate pick;
    if (!selector_.Select(problem, {&pick, 1}, search_.query).ok()) return entrants;
    Query everything = search_.query;
    everything.scope = Scope::kEnumerated;
    everything.model_only = false;
    std::vector<Candidate> candidates(internal::kMaxDescriptorsInBucket);
    candidates.resize(selector_.Select(problem, candidates, everything).count);
    for (const Candidate& candidate : candidates) {
      PLANREG_TRY(selector_.Resolve(problem, candidate, &plan_));
      if (plan_.steps().empty()) {
        return internal::Error(
            StatusCode::kUnsupported,
            "cannot launch {}, an imported kernel; give its times with --timings",
            candidate.kernel);
      }
      entrants.push_back(
          {{.kernel = std::string(candidate.kernel),
            .revision = revisions_[std::string(plan_.family())],
            .program = ProgramOf(plan_),
            .problem = &problem,
            .cut_off_ns = std::clamp(kNoRivalRatio * pick.time_ns, 200e3, Job().cut_off_ns)},
           candidate.kernel == pick.kernel});
    }
    return entrants;
  }

  // By program, so that a worker keeps the device.
  Status Run(JobKind kind, std::vector<Entrant*> entrants) {
    std::stable_sort(entrants.begin(), entrants.end(), [](const Entrant* a, const Entrant* b) {
      return a->job.program < b->job.program;
    });
    std::vector<Job> jobs;
    for (const Entrant* entrant : entrants) {
      jobs.push_back(entrant->job);
      jobs.back().kind = kind;
      jobs.back().tag = jobs.size() - 1;
    }
    const auto done = [&](const Job& job, const Outcome& outcome) {
      entrants[job.tag]->outcome = outcome;
    };
    return workers_->Run(search_.registry_path, std::move(jobs),
                         {search_.deadline, search_.deadline}, {.done = done});
  }

  const ExhaustiveSearch& search_;
  const Selector& selector_;
  WorkerPool* workers_;
  std::map<std::string, std::string> revisions_;  // By family.
  Plan plan_;
};

}  // namespace

Status TimeExhaustively(const ExhaustiveSearch& search, const Registry& registry,
                        const Selector& selector, WorkerPool* workers,
                        std::span<TrueTimes> truths) {
  ExhaustiveTimer timer(search, registry, selector, workers);
  const Clock::time_point start = Clock::now();
  size_t first = 0;
  workers->set_heartbeat([&] {
    Progress progress{"timing every kernel",
                      workers->samples_measured() + workers->samples_reused(),
                      static_cast<double>(first) / static_cast<double>(truths.size())};
    if (first > 0)
      progress.seconds_left = Seconds(Clock::now() - start).count() * (1 / progress.fraction - 1);
    if (search.on_progress) search.on_progress(progress);
  });
  Status status;
  for (; first < truths.size() && status.ok(); first += kProblemsInASlice)
    status =
        timer.TimeSlice(truths.subspan(first, std::min(kProblemsInASlice, truths.size() - first)));
  workers->set_heartbeat({});
  return status;
}

}  // namespace planreg::importer
