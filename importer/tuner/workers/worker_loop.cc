// The inside of a worker process.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "importer/tuner/device/calibration.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/device/timer.h"
#include "importer/tuner/workers/worker_pool.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

namespace planreg::importer {
namespace {

// Serves jobs on the kernels of a registry file.
class PlanServer {
 public:
  explicit PlanServer(std::unique_ptr<DeviceQueue> queue)
      : queue_(std::move(queue)), checker_(queue_.get()) {}

  // A failed status says that the job could not be done, through no fault of the kernel.
  Result<Outcome> Serve(const Request& request) {
    // After some faults every call fails, which must not count against the kernels that follow. The
    // parent gives the job to a new worker.
    if (!queue_->Finish().ok()) _exit(EXIT_FAILURE);
    if (request.kind != JobKind::kCheck && !timer_) {
      PLANREG_ASSIGN(timer_, Timer::Create(queue_.get()));
    }
    Outcome outcome;
    if (request.kind == JobKind::kCalibrate) {
      outcome.time_ns = timer_->launch_ns();
    } else if (request.kind == JobKind::kProbeSpeed) {
      PLANREG_ASSIGN(outcome.time_ns, timer_->ProbeSpeed());
    } else if (request.kind == JobKind::kCalibrateMemory) {
      PLANREG_ASSIGN(outcome.calibration, CalibrateDevice(queue_.get(), &*timer_));
    } else {
      return ServeKernel(request);
    }
    return outcome;
  }

 private:
  // The parent gives each new draft a new name.
  Status Use(const std::string& path) {
    if (path == registry_path_) return {};
    PLANREG_ASSIGN(const Registry registry, Registry::Open(path));
    PLANREG_ASSIGN(selector_, Selector::Create(registry, {.device = queue_->device().info,
                                                          .allow_nearest_device = true,
                                                          .cache_bytes = 0,
                                                          .api = queue_->device().backend->api}));
    registry_path_ = path;
    return {};
  }

  Result<Outcome> ServeKernel(const Request& request) {
    PLANREG_ASSIGN(const Problem problem, Problem::Parse(request.problem));
    PLANREG_TRY(Use(request.registry));
    Status resolved = ResolveKernel(*selector_, problem, request.kernel, &plan_);
    if (resolved.code() == StatusCode::kNothingFits) return resolved;
    if (!resolved.ok()) return Outcome::Failed(Failure::kLaunchError, resolved.message());
    if (IsTiming(request.kind)) return TimePlan(request);
    if (request.kind == JobKind::kCompile) {
      PLANREG_TRY(queue_->Prepare(plan_).status());
      return Outcome();
    }
    PLANREG_ASSIGN(const Execution run, checker_.Check(*selector_, problem, plan_));
    if (!run.fault) return Outcome();
    return Outcome{.failure = run.fault->kind,
                   .message = run.fault->message,
                   .thread_limit = run.fault->thread_limit};
  }

  Result<Outcome> TimePlan(const Request& request) {
    const bool is_close =
        request.kind == JobKind::kTimeClosely || request.kind == JobKind::kEvaluateClosely;
    const auto result = timer_->Time(plan_, {.batches = is_close ? 5 : 2,
                                             .weights = request.weights,
                                             .cut_off_ns = request.cut_off_ns});
    if (IsNoFaultOfTheKernel(result.status())) return result.status();
    if (!result.ok()) return Outcome::Failed(Failure::kLaunchError, result.status().message());
    if (!result->was_cut_short)
      return Outcome{.time_ns = result->time_ns, .spread = result->spread};
    return Outcome{.failure = Failure::kCutShort,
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

bool Reply(const Result<Outcome>& result) {
  const Outcome outcome =
      result.ok() ? *result : Outcome{.is_unknown = true, .message = result.status().message()};
  return internal::WriteAll(kWorkerChannel, EncodeOutcome(outcome) + "\n");
}

int ServeRequests(const Device& device,
                  const std::function<Result<Outcome>(const Request&)>& serve) {
  const std::unique_ptr<FILE, int (*)(FILE*)> channel(fdopen(kWorkerChannel, "r"), &fclose);
  // The greeting names the device, so that the parent can see that it is the one it meant.
  if (!channel || !Reply(Outcome{.message = device.info.name})) return 2;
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
    return ServeRequests(device, std::bind_front(&KernelLibrary::Time, library.get()));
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
  if (!status.ok()) Reply(status.status());
  return status.ok() ? *status : 2;
}

}  // namespace planreg::importer
