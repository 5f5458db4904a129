// The inside of a worker process.
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include "importer/tuner/device/calibration.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/device/timer.h"
#include "importer/tuner/workers/worker_pool.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

namespace planreg::importer {
namespace {

Outcome Unknown(const Status& status) { return Outcome::Unknown(status.message()); }

// Serves jobs on the kernels of a registry file.
class PlanServer {
 public:
  explicit PlanServer(std::unique_ptr<DeviceQueue> queue)
      : queue_(std::move(queue)), checker_(queue_.get()) {}

  Outcome Serve(const Request& request) {
    if (request.kind != JobKind::kCheck && !timer_) {
      auto timer = Timer::Create(queue_.get());
      if (!timer.ok()) return Unknown(timer.status());
      timer_ = *std::move(timer);
    }
    if (request.kind == JobKind::kCalibrate) return {.time_ns = timer_->launch_ns()};
    if (request.kind == JobKind::kProbeSpeed) {
      const Result<double> time_ns = timer_->ProbeSpeed();
      return time_ns.ok() ? Outcome{.time_ns = *time_ns} : Unknown(time_ns.status());
    }
    if (request.kind == JobKind::kCalibrateMemory) {
      const Result<Calibration> calibration = CalibrateDevice(queue_.get(), &*timer_);
      return calibration.ok() ? Outcome{.calibration = *calibration}
                              : Unknown(calibration.status());
    }
    const Result<Problem> problem = Problem::Parse(request.problem);
    if (!problem.ok()) return Unknown(problem.status());
    if (const Status status = Use(request.registry); !status.ok()) return Unknown(status);
    if (const Status status = ResolveKernel(*selector_, *problem, request.kernel, &plan_);
        !status.ok()) {
      if (status.code() == StatusCode::kNothingFits) return Unknown(status);
      return {.failure = Failure::kLaunchError, .message = status.message()};
    }
    if (request.kind == JobKind::kCompile) return CompilePlan();
    return request.kind == JobKind::kCheck ? CheckPlan(*problem) : TimePlan(request);
  }

 private:
  // The parent gives each new draft a new name.
  Status Use(const std::string& path) {
    if (path == registry_path_) return {};
    PLANREG_ASSIGN(const Registry registry, Registry::Open(path));
    PLANREG_ASSIGN(selector_, Selector::Create(registry, {.device = queue_->device().info,
                                                          .allow_nearest_device = true,
                                                          .cache_bytes = 0}));
    registry_path_ = path;
    return {};
  }

  Outcome CompilePlan() {
    const Status status = queue_->Prepare(plan_).status();
    return status.ok() ? Outcome() : Unknown(status);
  }

  Outcome CheckPlan(const Problem& problem) {
    const Result<Execution> execution = checker_.Check(*selector_, problem, plan_);
    if (!execution.ok()) return Unknown(execution.status());
    if (!execution->fault) return {};
    return {.failure = execution->fault->kind, .message = execution->fault->message};
  }

  Outcome TimePlan(const Request& request) {
    const bool is_close =
        request.kind == JobKind::kTimeClosely || request.kind == JobKind::kEvaluateClosely;
    const auto result =
        timer_->Time(plan_, {.batches = is_close ? 5 : 2, .cut_off_ns = request.cut_off_ns});
    if (result.status().code() == StatusCode::kOutOfMemory) return Unknown(result.status());
    if (!result.ok())
      return {.failure = Failure::kLaunchError, .message = result.status().message()};
    if (!result->was_cut_short) return {.time_ns = result->time_ns, .spread = result->spread};
    return {.failure = Failure::kCutShort,
            .message = fmt::format("one run took {:.0f} ns, past the limit of {:.0f}",
                                   result->time_ns, request.cut_off_ns),
            .time_ns = result->time_ns};
  }

  std::unique_ptr<DeviceQueue> queue_;
  Checker checker_;
  std::optional<Timer> timer_;
  std::string registry_path_;
  std::optional<Selector> selector_;
  Plan plan_;
};

bool Reply(const Outcome& outcome) {
  return internal::WriteAll(kWorkerChannel, EncodeOutcome(outcome) + "\n");
}

int ServeRequests(const Device& device, const std::function<Outcome(const Request&)>& serve) {
  const std::unique_ptr<FILE, int (*)(FILE*)> channel(fdopen(kWorkerChannel, "r"), &fclose);
  // The greeting names the device, so that the parent can see that it is the one it meant.
  if (!channel || !Reply({.message = device.info.name})) return 2;
  std::string line;
  for (int c; (c = fgetc(channel.get())) != EOF;) {
    if (c != '\n') {
      line += static_cast<char>(c);
      continue;
    }
    const std::optional<Request> request = DecodeRequest(std::exchange(line, {}));
    if (!request || !Reply(serve(*request))) return 2;
  }
  return 0;
}

Result<int> OpenAndServe(const Backend& backend, const std::string& choice,
                         const std::string& cache_folder) {
  PLANREG_ASSIGN(const Device device, ChooseDevice(backend, choice));
  if (backend.open_library) {
    PLANREG_ASSIGN(const auto library, backend.open_library(device));
    return ServeRequests(device, [&](const Request& request) {
      const Result<Problem> problem = Problem::Parse(request.problem);
      return problem.ok() ? library->Time(*problem, request) : Unknown(problem.status());
    });
  }
  PLANREG_ASSIGN(auto queue, backend.open_queue(device, cache_folder));
  PlanServer server(std::move(queue));
  return ServeRequests(device, std::bind_front(&PlanServer::Serve, &server));
}

}  // namespace

int ServeJobs(const Backend& backend, const std::string& device, const std::string& cache_folder) {
  // A hanging kernel must not outlive a parent that was killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Result<int> status = OpenAndServe(backend, device, cache_folder);
  if (!status.ok()) Reply(Unknown(status.status()));
  return status.ok() ? *status : 2;
}

}  // namespace planreg::importer
