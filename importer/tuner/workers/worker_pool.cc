#include "importer/tuner/workers/worker_pool.h"

#include <poll.h>
#include <sched.h>

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/normal.h"

namespace planreg::importer {
namespace {

// Each worker holds a context, a compiler and its own buffers. A library has only timings, which
// never run side by side.
size_t WorkerCount(const WorkerOptions& options) {
  const Device& device = options.device;
  if (device.backend->open_library) return 1;
  if (options.count > 0) return options.count;
  constexpr size_t kMaxWorkers = 8;
  constexpr uint64_t kDeviceBytesEach = uint64_t{4} << 30;
  cpu_set_t cores;
  const size_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  const size_t by_memory =
      device.info.is_gpu ? device.memory_bytes / kDeviceBytesEach : kMaxWorkers;
  return std::clamp<size_t>(std::min(count, by_memory), 1, kMaxWorkers);
}

bool IsSample(const Job& job, const Outcome& outcome) {
  return IsTiming(job.kind) && outcome.succeeded();
}

}  // namespace

std::string ProgramOf(const Plan& plan) {
  const PlanStep* main = nullptr;
  for (const PlanStep& step : plan.steps()) {
    if (!main || step.defines.size() > main->defines.size()) main = &step;
  }
  return main ? fmt::format("{} {}", plan.family(), main->BuildOptions()) : "";
}

WorkerPool::WorkerPool(WorkerOptions options, std::optional<Journal> journal)
    : options_(std::move(options)), journal_(std::move(journal)), workers_(WorkerCount(options_)) {
  options_.command.emplace_back(options_.device.backend->name);
  options_.command.push_back(std::to_string(options_.device.number));
  options_.command.push_back(options_.cache_folder);
}

internal::Hash128 WorkerPool::KeyOf(const Job& job) const {
  const DeviceInfo& device = options_.device.info;
  // Each API has a compiler of its own, so a check through one says nothing of another.
  const bool is_for_cuda = options_.device.backend->api == Api::kCuda;
  const bool is_cold = IsTiming(job.kind) && device.is_gpu && options_.weights == Weights::kCold;
  return internal::HashBytes(fmt::format(
      "{}{}{}\n{}\n{}{}\n{}\n{}\n{}{}", device.name, is_for_cuda ? " through CUDA" : "",
      is_cold ? " cold" : "", device.driver, static_cast<int>(job.kind),
      job.kind == JobKind::kTimeClosely ? round_ : "", job.revision, job.kernel,
      job.problem ? internal::CanonicalBytes(*job.problem) : "", job.problem ? thread_limit_ : ""));
}

void WorkerPool::Remember(const Job& job, const Outcome& outcome) {
  remembered_[KeyOf(job)] = outcome;
}

std::optional<Outcome> WorkerPool::Recall(const Job& job) {
  const internal::Hash128 key = KeyOf(job);
  std::optional<Outcome> outcome;
  if (const auto known = remembered_.find(key); known != remembered_.end()) {
    outcome = known->second;
  } else if (journal_) {
    outcome = journal_->Find(key);
  }
  if (outcome && IsSample(job, *outcome) && !measured_.contains(key)) reused_.insert(key);
  return outcome;
}

size_t WorkerPool::BusyCount() const {
  return std::count_if(workers_.begin(), workers_.end(),
                       [](const Worker& worker) { return worker.job.has_value(); });
}

WorkerPool::Worker* WorkerPool::FreeWorkerFor(const Job& job) {
  if (const auto owner = owners_.find(job.program); owner != owners_.end()) {
    return owner->second->job ? nullptr : owner->second;
  }
  for (Worker& worker : workers_) {
    if (!worker.job) return &worker;
  }
  return nullptr;
}

// A worker that has just been started gets its job once it has said that it is ready.
Status WorkerPool::Dispatch(const std::string& registry, Job job, Worker* worker) {
  owners_[job.program] = worker;
  worker->job = std::move(job);
  if (!worker->process.is_running()) {
    constexpr double kStartSeconds = 120;
    worker->is_ready = false;
    worker->give_up_at = After(Clock::now(), kStartSeconds);
    return worker->process.Start(options_.command, !device().backend->open_library);
  }
  worker->give_up_at = After(Clock::now(), options_.job_timeout_seconds);
  worker->process.Send(EncodeRequest(*worker->job, registry, options_.weights));
  return {};
}

Status WorkerPool::Finish(const Outcome& outcome, Worker* worker, const JobCallbacks& callbacks) {
  const Job job = *std::exchange(worker->job, std::nullopt);
  // A stray write or a failed launch can leave the worker's memory or context spoiled.
  if (outcome.failure == Failure::kOutOfBounds || outcome.failure == Failure::kLaunchError)
    worker->process.Stop();
  const internal::Hash128 key = KeyOf(job);
  worker->is_retrying = false;
  if (IsSample(job, outcome)) {
    measured_.insert(key);
    steadiness_.NoteSpread(outcome.spread);
  }
  if (job.kind == JobKind::kProbeSpeed) {
    if (outcome.succeeded()) steadiness_.NoteProbe(outcome.time_ns);
    return {};
  }
  if (journal_ && !outcome.is_unknown && job.kind != JobKind::kCompile) {
    PLANREG_TRY(journal_->Record(key, outcome));
  } else {
    remembered_[key] = outcome;
  }
  callbacks.done(job, outcome);
  return {};
}

Status WorkerPool::ReadReply(const std::string& registry, Worker* worker,
                             const JobCallbacks& callbacks) {
  std::optional<std::string> line;
  if (worker->process.Receive(&line) && !line) return {};
  std::optional<Outcome> outcome = line ? DecodeOutcome(*line) : std::nullopt;
  if (!outcome) outcome = {.failure = Failure::kCrash, .message = worker->process.Stop()};
  // The system, or an earlier kernel's stray write, may be what ended the worker.
  if (worker->is_ready && outcome->failure == Failure::kCrash &&
      !std::exchange(worker->is_retrying, true)) {
    return Dispatch(registry, *worker->job, worker);
  }
  if (worker->is_ready) return Finish(*outcome, worker, callbacks);
  if (!outcome->succeeded()) {
    return internal::Error(StatusCode::kDeviceError, "a worker could not start: {}",
                           outcome->message);
  }
  if (outcome->message != device().info.name) {
    return internal::Error(StatusCode::kDeviceError, "a worker opened {} in place of {}",
                           outcome->message, device().info.name);
  }
  worker->is_ready = true;
  return Dispatch(registry, *worker->job, worker);
}

// Waits up to a second for replies, and deals with them and with workers that took too long.
Status WorkerPool::Collect(const std::string& registry, Clock::time_point finish_by,
                           const JobCallbacks& callbacks) {
  std::vector<pollfd> channels;
  Clock::time_point wake_at = std::min(finish_by, After(Clock::now(), 1));
  for (const Worker& worker : workers_) {
    channels.push_back({worker.job ? worker.process.channel() : -1, POLLIN, 0});
    if (worker.job) wake_at = std::min(wake_at, worker.give_up_at);
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(wake_at - Clock::now()).count();
  poll(channels.data(), channels.size(), static_cast<int>(std::max<int64_t>(wait, 0)));
  for (size_t i = 0; i < workers_.size(); ++i) {
    Worker& worker = workers_[i];
    if (!worker.job) continue;
    if (channels[i].revents != 0) {
      PLANREG_TRY(ReadReply(registry, &worker, callbacks));
    } else if (Clock::now() >= finish_by) {
      worker.process.Stop();
      worker.job.reset();
      worker.is_retrying = false;
    } else if (Clock::now() >= worker.give_up_at) {
      worker.process.Stop();
      if (!worker.is_ready)
        return internal::Error(StatusCode::kDeviceError, "a worker did not start in time");
      // A kernel that passed its checks is more likely slow than stuck.
      const Outcome outcome{
          .failure = worker.job->kind == JobKind::kCheck ? Failure::kHang : Failure::kCutShort,
          .message = fmt::format("no result after {} s", options_.job_timeout_seconds)};
      PLANREG_TRY(Finish(outcome, &worker, callbacks));
    }
  }
  if (heartbeat_) heartbeat_();
  return {};
}

Status WorkerPool::ProbeSpeed() { return Run("", {Job{.kind = JobKind::kProbeSpeed}}, {}, {}); }

// A resumed build and an evaluation time kernels that no worker has checked, and so compiled.
Status WorkerPool::CompileAhead(const std::string& registry, const std::list<Job>& timings,
                                const Deadlines& deadlines, const JobCallbacks& callbacks) {
  std::set<std::string> programs;
  std::vector<Job> jobs;
  for (Job job : timings) {
    if (owners_.contains(job.program) || (callbacks.admit && !callbacks.admit(&job)) ||
        !programs.insert(job.program).second)
      continue;
    job.kind = JobKind::kCompile;
    jobs.push_back(std::move(job));
  }
  return Run(registry, std::move(jobs), deadlines, {.done = [](const Job&, const Outcome&) {}});
}

Status WorkerPool::Run(const std::string& registry, std::vector<Job> jobs,
                       const Deadlines& deadlines, const JobCallbacks& callbacks) {
  std::list<Job> pending;
  for (Job& job : jobs) {
    if (const std::optional<Outcome> outcome = Recall(job)) {
      callbacks.done(job, *outcome);
    } else {
      pending.push_back(std::move(job));
    }
  }
  if (pending.empty()) return {};
  const bool are_timings = IsTiming(pending.front().kind);
  if (are_timings) PLANREG_TRY(CompileAhead(registry, pending, deadlines, callbacks));
  const size_t most_at_once = are_timings ? 1 : workers_.size();
  while (!pending.empty() || BusyCount() > 0) {
    const Clock::time_point now = Clock::now();
    if (now >= deadlines.finish_by) pending.clear();
    // Checks of a program that is already compiled are quick, and finishing them saves that work.
    if (now >= deadlines.start_by) {
      pending.remove_if([&](const Job& job) {
        return job.kind != JobKind::kCheck || !owners_.contains(job.program);
      });
    }
    for (auto job = pending.begin(); job != pending.end() && BusyCount() < most_at_once;) {
      Worker* worker = FreeWorkerFor(*job);
      if (!worker) {
        ++job;
        continue;
      }
      if (!callbacks.admit || callbacks.admit(&*job))
        PLANREG_TRY(Dispatch(registry, std::move(*job), worker));
      job = pending.erase(job);
    }
    if (BusyCount() > 0) PLANREG_TRY(Collect(registry, deadlines.finish_by, callbacks));
  }
  return {};
}

}  // namespace planreg::importer
