// The inside of a worker process of the oneDNN backend.
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "importer/backends/onednn/backend.h"
#include "importer/backends/onednn/backend_engine.h"
#include "importer/backends/onednn/backend_run.h"
#include "lib/base/file.h"

namespace planreg::importer {
namespace {

// The fastest batch counts, since whatever else the machine does can only add time.
Outcome TimeOneDnnRun(const Request& request, OneDnnRun* run) {
  const bool is_close = request.kind == JobKind::kTimeClosely;
  const int least_batches = is_close ? 7 : 3;
  const Clock::time_point end = After(Clock::now(), is_close ? 0.02 : 0.005);
  double fastest_ns = run->TimeNs();
  double slowest_ns = fastest_ns;
  for (int batches = 1;
       fastest_ns < request.cut_off_ns && (batches < least_batches || Clock::now() < end);
       ++batches) {
    const double time_ns = run->TimeNs();
    fastest_ns = std::min(fastest_ns, time_ns);
    slowest_ns = std::max(slowest_ns, time_ns);
  }
  return {.time_ns = fastest_ns, .spread = slowest_ns / fastest_ns - 1};
}

class OneDnnJobServer {
 public:
  explicit OneDnnJobServer(size_t device_number) : device_number_(device_number) {}

  Outcome Serve(const Request& request) try {
    if (const Status status = Prepare(request.problem); !status.ok()) {
      return {.is_unknown = true, .message = status.message()};
    }
    const auto description = onednn::detail::FindKernel(case_->operation, request.kernel);
    if (!description) return {.is_unknown = true, .message = "oneDNN no longer offers it"};
    OneDnnRun run(*case_, *description);
    if (const Status status = run.Check(); !status.ok()) {
      return {.failure = Failure::kWrongResult, .message = status.message()};
    }
    return TimeOneDnnRun(request, &run);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory || error.status == dnnl_unimplemented) {
      return {.is_unknown = true, .message = error.what()};
    }
    return {.failure = Failure::kLaunchError, .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.is_unknown = true, .message = "out of memory"};
  }

 private:
  // A problem's kernels come one after another, and share its inputs and reference.
  Status Prepare(const std::string& text) {
    if (case_ && text == text_) return {};
    case_.reset();
    PLANREG_ASSIGN(const Problem problem, Problem::Parse(text));
    PLANREG_ASSIGN(case_, OneDnnCase::Create(OpenOneDnnEngine(device_number_), problem));
    text_ = text;
    return {};
  }

  size_t device_number_;
  std::string text_;
  std::optional<OneDnnCase> case_;
};

}  // namespace

int ServeOneDnnJobs(size_t device_number) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::unique_ptr<FILE, int (*)(FILE*)> channel(fdopen(kWorkerChannel, "r"), &fclose);
  const auto reply = [](const Outcome& outcome) {
    return internal::WriteAll(kWorkerChannel, EncodeOutcome(outcome) + "\n");
  };
  // The greeting names the device, so that the parent can see that it is the one it meant.
  const Result<Device> device = ChooseOneDnnDevice(std::to_string(device_number));
  const Outcome greeting{.is_unknown = !device.ok(),
                         .message = device.ok() ? device->info.name : device.status().message()};
  if (!channel || !reply(greeting) || !device.ok()) return 2;
  OneDnnJobServer server(device_number);
  std::string line;
  for (int c; (c = fgetc(channel.get())) != EOF;) {
    if (c != '\n') {
      line += static_cast<char>(c);
      continue;
    }
    const std::optional<Request> request = DecodeRequest(std::exchange(line, {}));
    if (!request || !reply(server.Serve(*request))) return 2;
  }
  return 0;
}

}  // namespace planreg::importer
