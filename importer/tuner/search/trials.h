#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "importer/tuner/search/kernel_table.h"
#include "importer/tuner/search/problem_source.h"
#include "importer/tuner/workers/worker_pool.h"

namespace planreg::importer {

// One kernel on one problem. Both problems must outlive the search.
struct Trial {
  SearchedKernel* kernel = nullptr;
  const Problem* problem = nullptr;
  const Problem* like = nullptr;  // Stands for the problem's traits.
  bool is_wanted = true;          // Otherwise it counts only if its outcome is known already.
  bool checks_itself = false;     // For a kernel that is compiled for this problem alone.
};

// Runs trials, and sees to it that no timing counts before its kernel has been checked against the
// reference with the same traits.
class TrialRunner {
 public:
  TrialRunner(WorkerPool* workers, KernelTable* table, ProblemSource* source)
      : workers_(workers), table_(table), source_(source) {}

  Status Time(std::span<const Trial> trials, JobKind kind, const Deadlines& deadlines);

  // Checks kernels on traits that they need not support, and reports each verdict that is reached.
  // A failure here rejects the kernel only if `rejects` says so.
  Status TryOut(std::span<SearchedKernel* const> kernels, const Problem& like,
                const Deadlines& deadlines,
                const std::function<void(SearchedKernel*, bool works)>& verdict,
                bool rejects = false);

  // What tells its main program from others.
  const std::string& ProgramOf(const Trial& trial);
  // Why the first job that could not be done was not; empty if all could.
  const std::string& first_unknown() const { return first_unknown_; }

 private:
  struct CheckState {
    std::string program;
    std::vector<const Problem*> problems;
    std::vector<bool> passed;
    bool has_failed = false;

    bool has_passed() const;
  };
  using CheckKey = std::pair<SearchedKernel*, const Problem*>;

  static CheckKey KeyOf(const Trial& trial) {
    return {trial.kernel, trial.checks_itself ? trial.problem : trial.like};
  }
  void ChooseCheckProblems(std::span<const Trial> trials, size_t count);
  Status Check(std::span<const Trial> trials, size_t count, bool rejects,
               const Deadlines& deadlines);
  Job MakeJob(JobKind kind, const Trial& trial, const Problem& problem, size_t tag);
  bool AdmitTiming(const Trial& trial, Job* job) const;

  WorkerPool* workers_;
  KernelTable* table_;
  ProblemSource* source_;
  std::map<CheckKey, CheckState> checks_;
  std::string first_unknown_;
};

}  // namespace planreg::importer
