#include "importer/tuner/search/trials.h"

#include <algorithm>
#include <set>

#include "importer/tuner/device/checker.h"

namespace planreg::importer {
namespace {

constexpr size_t kChecksBeforeTiming = 6;
constexpr size_t kChecksOfAnExtension = 2;
constexpr size_t kMaxRaggedDraws = 2000;

// A run this many times the best known is cut short, unless it is too brief to matter.
constexpr double kCutOffRatio = 30;
constexpr double kMinCutOffNs = 500e3;
// A kernel that has been cut short this often, and has no timing, gets no more tries.
constexpr size_t kMaxFruitlessTries = 3;

bool IsHopeless(const SearchedKernel& kernel) {
  return kernel.findings.size() >= kMaxFruitlessTries &&
         std::none_of(kernel.findings.begin(), kernel.findings.end(),
                      [](const auto& entry) { return entry.second.outcome.succeeded(); });
}

}  // namespace

bool TrialRunner::CheckState::has_passed() const {
  return !passed.empty() && std::find(passed.begin(), passed.end(), false) == passed.end();
}

const std::string& TrialRunner::ProgramOf(const Trial& trial) {
  std::string& program = checks_[KeyOf(trial)].program;
  if (Plan plan; program.empty()) {
    const bool resolves =
        ResolveKernel(table_->selector(), *trial.problem, trial.kernel->name, &plan).ok();
    program = resolves ? importer::ProgramOf(plan) : trial.kernel->name;
  }
  return program;
}

Job TrialRunner::MakeJob(JobKind kind, const Trial& trial, const Problem& problem, size_t tag) {
  return {.kind = kind,
          .kernel = trial.kernel->name,
          .revision = trial.kernel->revision,
          .program = ProgramOf(trial),
          .problem = &problem,
          .tag = tag};
}

// Each kernel gets the first ragged problems that it fits, so that many share a reference. Where
// its reqs are too narrow for that, the smallest problem that it is to be timed on is added.
void TrialRunner::ChooseCheckProblems(std::span<const Trial> trials, size_t count) {
  std::map<const Problem*, std::map<SearchedKernel*, const Problem*>> lacking;  // By like.
  for (const Trial& trial : trials) {
    std::vector<const Problem*>& problems = checks_[KeyOf(trial)].problems;
    if (trial.checks_itself) problems = {trial.problem};
    if (!problems.empty()) continue;
    const Problem*& smallest = lacking[trial.like][trial.kernel];
    if (!smallest || trial.problem->OperationCount() < smallest->OperationCount())
      smallest = trial.problem;
  }
  for (auto& [like, kernels] : lacking) {
    for (size_t draw = 0; draw < kMaxRaggedDraws && !kernels.empty(); ++draw) {
      const Problem& problem = source_->Ragged(*like, draw);
      for (const Prediction& fit : table_->Rank(problem)) {
        if (!kernels.contains(fit.kernel)) continue;
        std::vector<const Problem*>& problems = checks_[{fit.kernel, like}].problems;
        problems.push_back(&problem);
        if (problems.size() == count) kernels.erase(fit.kernel);
      }
    }
    for (const auto& [kernel, smallest] : kernels)
      checks_[{kernel, like}].problems.push_back(smallest);
  }
}

Status TrialRunner::Check(std::span<const Trial> trials, size_t count, bool rejects,
                          const Deadlines& deadlines) {
  ChooseCheckProblems(trials, count);
  std::set<CheckKey> wanted;
  for (const Trial& trial : trials) {
    if (trial.is_wanted) wanted.insert(KeyOf(trial));
  }
  std::set<CheckKey> seen;
  std::vector<Job> jobs;
  std::vector<std::pair<CheckKey, size_t>> subjects;
  for (const Trial& trial : trials) {
    if (!seen.insert(KeyOf(trial)).second) continue;
    CheckState& state = checks_[KeyOf(trial)];
    state.passed.resize(state.problems.size());
    for (size_t i = 0; i < state.problems.size() && !state.has_failed; ++i) {
      if (state.passed[i]) continue;
      jobs.push_back(MakeJob(JobKind::kCheck, trial, *state.problems[i], subjects.size()));
      subjects.emplace_back(KeyOf(trial), i);
    }
  }
  Status recorded;
  const auto admit = [&](Job* job) {
    const CheckKey& key = subjects[job->tag].first;
    return wanted.contains(key) && !checks_[key].has_failed && !key.first->is_rejected;
  };
  const auto done = [&](const Job& job, const Outcome& outcome) {
    const auto& [key, index] = subjects[job.tag];
    checks_[key].passed[index] = outcome.succeeded();
    checks_[key].has_failed |= outcome.failure.has_value();
    if (outcome.is_unknown && first_unknown_.empty()) first_unknown_ = outcome.message;
    if (rejects && recorded.ok())
      recorded = table_->Record(key.first, *job.problem, outcome, false);
  };
  PLANREG_TRY(workers_->Run(table_->draft_path(), std::move(jobs), deadlines, {admit, done}));
  return recorded;
}

bool TrialRunner::AdmitTiming(const Trial& trial, Job* job) const {
  if (!trial.is_wanted || trial.kernel->is_rejected) return false;
  if (trial.kernel->is_fallback()) return true;
  job->cut_off_ns =
      std::clamp(kCutOffRatio * table_->BestTimeOn(*trial.problem), kMinCutOffNs, job->cut_off_ns);
  return !IsHopeless(*trial.kernel);
}

Status TrialRunner::Time(std::span<const Trial> trials, JobKind kind, const Deadlines& deadlines) {
  PLANREG_TRY(Check(trials, kChecksBeforeTiming, true, deadlines));
  std::vector<Job> jobs;
  for (size_t i = 0; i < trials.size(); ++i) {
    if (checks_[KeyOf(trials[i])].has_passed())
      jobs.push_back(MakeJob(kind, trials[i], *trials[i].problem, i));
  }
  Status recorded;
  const auto admit = [&](Job* job) { return AdmitTiming(trials[job->tag], job); };
  const auto done = [&](const Job& job, const Outcome& outcome) {
    if (outcome.is_unknown && first_unknown_.empty()) first_unknown_ = outcome.message;
    if (!recorded.ok()) return;
    recorded = table_->Record(trials[job.tag].kernel, *job.problem, outcome,
                              kind == JobKind::kTimeClosely);
  };
  // Compiling is the dear part, so what was checked in time is also timed.
  PLANREG_TRY(workers_->Run(table_->draft_path(), std::move(jobs),
                            {deadlines.finish_by, deadlines.finish_by}, {admit, done}));
  return recorded;
}

Status TrialRunner::TryOut(std::span<SearchedKernel* const> kernels, const Problem& like,
                           const Deadlines& deadlines,
                           const std::function<void(SearchedKernel*, bool)>& verdict,
                           bool rejects) {
  // Each needs one problem that it fits. A kernel whose reqs rule these traits out has none.
  std::set<SearchedKernel*> lacking(kernels.begin(), kernels.end());
  std::vector<Trial> trials;
  for (size_t draw = 0; draw < kMaxRaggedDraws && !lacking.empty(); ++draw) {
    const Problem& problem = source_->Ragged(like, draw);
    for (const Prediction& fit : table_->Rank(problem)) {
      if (lacking.erase(fit.kernel) > 0) trials.push_back({fit.kernel, &problem, &like});
    }
  }
  PLANREG_TRY(Check(trials, kChecksOfAnExtension, rejects, deadlines));
  for (const Trial& trial : trials) {
    const CheckState& state = checks_[KeyOf(trial)];
    if (state.has_failed || state.has_passed()) verdict(trial.kernel, !state.has_failed);
  }
  return {};
}

}  // namespace planreg::importer
