#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "importer/tuner/device/devices.h"
#include "importer/tuner/workers/journal.h"
#include "importer/tuner/workers/steadiness.h"
#include "importer/tuner/workers/worker_process.h"

namespace planreg::importer {

struct WorkerOptions {
  Device device;
  // A program that calls ServeJobs. The backend, the device and the folder are appended to this.
  std::vector<std::string> command;
  std::string cache_folder;
  int count = 0;  // 0 chooses by cores and memory.
  double job_timeout_seconds = 60;
  Weights weights = Weights::kCold;
};

// No job starts after `start_by`, and one still running at `finish_by` is abandoned.
struct Deadlines {
  Clock::time_point start_by = Clock::time_point::max();
  Clock::time_point finish_by = Clock::time_point::max();
};

struct Progress {
  std::string activity;
  size_t samples = 0;
  double fraction = 0;
  std::optional<double> seconds_left;
};

struct JobCallbacks {
  // Called just before a job would run. It may adjust the job, or return false to drop it.
  std::function<bool(Job*)> admit;
  std::function<void(const Job&, const Outcome&)> done;
};

// Runs jobs in worker processes, and never repeats one that the journal has the outcome of. Checks,
// which include compiling, run side by side; a timing has the device to itself.
class WorkerPool {
 public:
  // Without a journal, nothing is kept between runs.
  WorkerPool(WorkerOptions options, std::optional<Journal> journal);

  const Device& device() const { return options_.device; }
  size_t size() const { return workers_.size(); }
  size_t samples_measured() const { return measured_.size(); }
  size_t samples_reused() const { return reused_.size(); }

  // Called after each job and about once a second, to show progress.
  void set_heartbeat(std::function<void()> heartbeat) { heartbeat_ = std::move(heartbeat); }

  // Supplies an outcome that is known from elsewhere. It comes before the journal's.
  void Remember(const Job& job, const Outcome& outcome);
  std::optional<Outcome> Recall(const Job& job);

  // Close timings from before this call, and from other rounds, count as unknown.
  void StartRound(std::string name) { round_ = std::move(name); }

  // Plans are now made for smaller work-groups than the device states, so that what is known of
  // kernels under another limit no longer counts.
  void LimitThreads(size_t limit) { thread_limit_ = " within " + std::to_string(limit); }

  // Adds to what steadiness() knows of the device's speed.
  Status ProbeSpeed();
  const Steadiness& steadiness() const { return steadiness_; }

  // The jobs must be all checks or all timings, of kernels in the registry file. Fails only if no
  // worker starts or the journal cannot be written.
  Status Run(const std::string& registry, std::vector<Job> jobs, const Deadlines& deadlines,
             const JobCallbacks& callbacks);

 private:
  struct Worker {
    WorkerProcess process;
    bool is_ready = false;
    bool is_retrying = false;
    std::optional<Job> job;
    Clock::time_point give_up_at;
  };

  internal::Hash128 KeyOf(const Job& job) const;
  Status CompileAhead(const std::string& registry, const std::list<Job>& timings,
                      const Deadlines& deadlines, const JobCallbacks& callbacks);
  Worker* FreeWorkerFor(const Job& job);
  Status Dispatch(const std::string& registry, Job job, Worker* worker);
  Status Collect(const std::string& registry, Clock::time_point finish_by,
                 const JobCallbacks& callbacks);
  Status ReadReply(const std::string& registry, Worker* worker, const JobCallbacks& callbacks);
  Status Finish(const Outcome& outcome, Worker* worker, const JobCallbacks& callbacks);
  size_t BusyCount() const;

  WorkerOptions options_;
  std::optional<Journal> journal_;
  std::deque<Worker> workers_;
  std::map<std::string, Worker*> owners_;  // By program.
  std::map<internal::Hash128, Outcome> remembered_;
  std::set<internal::Hash128> measured_;
  std::set<internal::Hash128> reused_;
  std::function<void()> heartbeat_;
  std::string round_;
  std::string thread_limit_;
  Steadiness steadiness_;
};

// The main function of a worker process: serves requests until its channel closes.
int ServeJobs(const Backend& backend, const std::string& device, const std::string& cache_folder);

// For Job::program: what tells the plan's main program from others.
std::string ProgramOf(const Plan& plan);

}  // namespace planreg::importer
