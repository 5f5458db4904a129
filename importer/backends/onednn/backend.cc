#include "importer/backends/onednn/backend.h"

#include <unistd.h>

#include "importer/backends/onednn/backend_engine.h"
#include "importer/backends/onednn/backend_operation.h"
#include "importer/backends/opencl/checker.h"
#include "importer/operations/draw.h"
#include "importer/writer/output_file.h"
#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// Small enough for a reference implementation.
constexpr DrawLimits kOneDnnCoverLimits = {1e7, 1e6};
// A kernel this many times slower than the best so far is timed once.
constexpr double kOneDnnSlowFactor = 3;
// On a workload's problem, those this near the best are timed again, closely.
constexpr double kOneDnnContenderFactor = 1.25;

// One set of traits, layouts included, and its stream of random problems.
struct OneDnnStream {
  Problem like;
  internal::Random random;

  // A matmul's draws may close an open layout, which would be other traits.
  Problem Draw(const DrawLimits& limits) {
    for (int attempt = 0;; ++attempt) {
      const Problem problem = DrawRealistic(like, limits, &random);
      const internal::TensorList tensors = internal::TensorsOf(problem);
      const bool has_strides = std::any_of(tensors.begin(), tensors.end(), [](const auto& tensor) {
        return tensor.strides != Extents{};
      });
      const bool keeps_layouts = problem.traits().src_layout == like.traits().src_layout &&
                                 problem.traits().wei_layout == like.traits().wei_layout &&
                                 problem.traits().dst_layout == like.traits().dst_layout;
      if ((keeps_layouts && !has_strides) || attempt == 100) return problem;
    }
  }
};

// The reqs spare a ranking the kernels whose names show that oneDNN will not offer them.
ExternalKernel OneDnnKernelNamed(const std::string& name, const DeviceInfo& device) {
  // On a CPU, oneDNN sums in an order that the number of threads fixes.
  ExternalKernel kernel{.name = name, .deterministic = !device.is_gpu};
  if (name.find("_1x1") != name.npos) kernel.reqs.emplace_back("kd * kh * kw == 1");
  if (name.find("_dw") != name.npos) kernel.reqs.emplace_back("icg == 1");
  return kernel;
}

// A worker is started with one OpenMP thread, and this one is timed with as many as its user has.
LabOptions WithAllThreads(LabOptions lab) {
  std::vector<std::string>& command = lab.worker_command;
  if (command[0] == "/proc/self/exe") command[0] = fmt::format("/proc/{}/exe", getpid());
  command.insert(command.begin(),
                 {"/usr/bin/env", fmt::format("OMP_NUM_THREADS={}", OneDnnThreadCount())});
  lab.workers = 1;
  return lab;
}

Result<Writer> StartOneDnnWriter(const BuildOptions& options) {
  return internal::OpenOutput(options.output, options.lab.device.info, options.start_afresh);
}

class OneDnnBuilder {
 public:
  OneDnnBuilder(const BuildOptions& options, int training_problems, Journal journal)
      : options_(options),
        training_problems_(training_problems),
        device_(options.lab.device.info),
        engine_(OpenOneDnnEngine(options.lab.device.number)),
        lab_(WithAllThreads(options.lab), std::move(journal)) {
    lab_.set_heartbeat([this] { ShowProgress(); });
  }

  Result<BuildReport> Run() {
    PLANREG_TRY(writer_.AddDevice(device_));
    SortProblems();
    if (streams_.empty()) {
      return Status(StatusCode::kUnsupported, "oneDNN can run none of the problems here");
    }
    for (OneDnnStream& stream : streams_) PLANREG_TRY(Cover(&stream));
    PLANREG_TRY(Tune());
    PLANREG_TRY(Publish());
    report_.samples_measured = lab_.samples_measured();
    report_.samples_reused = lab_.samples_reused();
    return report_;
  }

 private:
  // The file is read again, so that what others added to it meanwhile is kept.
  Status Publish() const {
    const internal::FileDescriptor lock =
        options_.lock_output ? options_.lock_output() : internal::FileDescriptor();
    PLANREG_ASSIGN(Writer whole, StartOneDnnWriter(options_));
    PLANREG_TRY(whole.Merge(writer_));
    // No req can say where oneDNN offers a kernel, so no kernel can stand in for another.
    whole.Fit({.pruning = Pruning::kOff});
    return whole.Publish(options_.output);
  }

  // One warning for each cause.
  void Warn(const std::string& cause, const Problem& example) {
    if (!options_.on_warning || !warned_of_.insert(cause).second) return;
    options_.on_warning(fmt::format("{}, as for '{}'", cause, example.ToString()));
  }

  void SortProblems() {
    std::map<internal::Hash128, WeightedProblem> distinct;
    std::set<std::string> traits;
    for (const WeightedProblem& entry : options_.problems) {
      if (entry.is_exact) {
        distinct.try_emplace(internal::KeyOf(entry.problem), WeightedProblem{entry.problem, 0})
            .first->second.count += entry.count;
      }
      const std::string text = internal::TraitsExpression(entry.problem);
      if (traits.contains(text) || KernelsFor(entry.problem, true).empty()) continue;
      traits.insert(text);
      streams_.push_back({entry.problem, internal::Random(options_.seed)});
    }
    for (const auto& [key, entry] : distinct) exact_.push_back(entry);
    std::stable_sort(exact_.begin(), exact_.end(), [](const auto& a, const auto& b) {
      return static_cast<double>(a.count) * a.problem.OperationCount() >
             static_cast<double>(b.count) * b.problem.OperationCount();
    });
    report_.workload_problems = exact_.size();
  }

  std::vector<std::string> KernelsFor(const Problem& problem, bool is_wanted) {
    Result<std::vector<std::string>> kernels = ListOneDnnKernels(engine_, problem);
    if (!kernels.ok()) {
      if (is_wanted) Warn("skipped problems because " + kernels.status().message(), problem);
      return {};
    }
    if (!is_wanted && problem.OperationCount() > kOneDnnCoverLimits.max_operations) {
      std::erase_if(*kernels, IsOneDnnReference);
    }
    return *std::move(kernels);
  }

  // Whatever the budget, each set of traits gets one small problem.
  Status Cover(OneDnnStream* stream) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      PLANREG_ASSIGN(const bool has_timings, Measure(stream->Draw(kOneDnnCoverLimits), false));
      if (has_timings) break;
    }
    return {};
  }

  // The workload's problems, costliest first, take turns with random ones.
  Status Tune() {
    const Clock::time_point end = After(options_.start, options_.budget_seconds * 0.95 - 0.5);
    deadlines_ = {end, end};
    const auto units = static_cast<double>(std::max<uint64_t>(device_.compute_units, 1));
    const DrawLimits limits = {units * (device_.is_gpu ? 5e7 : 1e9), std::min(units * 2e7, 2e8)};
    const size_t drawn = streams_.size() * training_problems_;
    const size_t turns = std::max(exact_.size(), drawn);
    for (size_t turn = 0; turn < turns && !report_.ran_out_of_time; ++turn) {
      fraction_ = static_cast<double>(turn) / static_cast<double>(turns);
      if (turn < exact_.size() && Clock::now() < end) {
        PLANREG_ASSIGN(const bool has_timings, Measure(exact_[turn].problem, true));
        report_.exact_problems += has_timings ? 1 : 0;
      }
      if (turn < drawn && Clock::now() < end) {
        PLANREG_TRY(Measure(streams_[turn % streams_.size()].Draw(limits), false).status());
      }
      report_.ran_out_of_time = Clock::now() >= end;
    }
    return {};
  }

  // Whether any kernel was timed. oneDNN's own choice goes first, so a problem that the budget cuts
  // short has no worse a result than that.
  Result<bool> Measure(const Problem& problem, bool is_exact) {
    std::vector<Job> jobs;
    for (std::string& kernel : KernelsFor(problem, is_exact)) {
      jobs.push_back({.kind = JobKind::kTime, .kernel = std::move(kernel), .problem = &problem});
    }
    std::map<std::string, double> times_ns;
    double best_ns = std::numeric_limits<double>::max() / kOneDnnSlowFactor / 2;
    Status status;
    const JobCallbacks callbacks{.admit =
                                     [&](Job* job) {
                                       job->cut_off_ns = kOneDnnSlowFactor * best_ns;
                                       return true;
                                     },
                                 .done =
                                     [&](const Job& job, const Outcome& outcome) {
                                       if (status.ok()) status = Record(job, outcome, is_exact);
                                       if (!outcome.succeeded()) return;
                                       times_ns.emplace(job.kernel, outcome.time_ns);
                                       best_ns = std::min(best_ns, outcome.time_ns);
                                     }};
    PLANREG_TRY(lab_.Run("", jobs, deadlines_, callbacks));
    std::erase_if(jobs, [&](const Job& job) {
      return !times_ns.contains(job.kernel) ||
             times_ns[job.kernel] > kOneDnnContenderFactor * best_ns;
    });
    for (Job& job : jobs) job.kind = JobKind::kTimeClosely;
    if (is_exact && jobs.size() > 1) PLANREG_TRY(lab_.Run("", jobs, deadlines_, callbacks));
    PLANREG_TRY(status);
    return !times_ns.empty();
  }

  Status Record(const Job& job, const Outcome& outcome, bool is_exact) {
    if (outcome.is_unknown) {
      Warn(fmt::format("could not time {}: {}", job.kernel, outcome.message), *job.problem);
      return {};
    }
    if (declared_.insert(job.kernel).second) {
      ExternalKernel kernel = OneDnnKernelNamed(job.kernel, device_);
      // Its time includes reorders from the layouts in its name, so it cannot serve open ones.
      const Traits& traits = job.problem->traits();
      const int fixed =
          !traits.src_layout.is_any() + !traits.wei_layout.is_any() + !traits.dst_layout.is_any();
      kernel.reqs.push_back(
          fmt::format("(src_layout != 0) + (wei_layout != 0) + (dst_layout != 0) == {}", fixed));
      PLANREG_TRY(writer_.AddKernel(device_.name, kernel));
    }
    if (!outcome.failure) {
      return writer_.AddTiming(device_.name, job.kernel, *job.problem,
                               {outcome.time_ns, outcome.spread, is_exact});
    }
    if (*outcome.failure != Failure::kCutShort) {
      Warn(fmt::format("rejected {} ({})", job.kernel, FailureWords(*outcome.failure)),
           *job.problem);
    }
    return writer_.AddFailure(device_.name, job.kernel, *job.problem, *outcome.failure,
                              outcome.message);
  }

  void ShowProgress() const {
    if (!options_.on_progress) return;
    Progress progress{"timing oneDNN", lab_.samples_measured() + lab_.samples_reused(), fraction_};
    const double left = options_.budget_seconds - Seconds(Clock::now() - options_.start).count();
    if (std::isfinite(left)) progress.seconds_left = std::max(left, 0.0);
    options_.on_progress(progress);
  }

  const BuildOptions& options_;
  size_t training_problems_;
  DeviceInfo device_;
  dnnl::engine engine_;
  Writer writer_;
  Lab lab_;
  std::vector<OneDnnStream> streams_;
  std::vector<WeightedProblem> exact_;
  std::set<std::string> declared_;
  std::set<std::string> warned_of_;
  Deadlines deadlines_;
  double fraction_ = 0;
  BuildReport report_;
};

}  // namespace

Result<BuildReport> BuildOneDnnRegistry(const BuildOptions& options, int training_problems) try {
  PLANREG_TRY(StartOneDnnWriter(options).status());
  PLANREG_ASSIGN(Journal journal,
                 Journal::Open(JournalPathOf(options.output), options.start_afresh));
  return OneDnnBuilder(options, training_problems, std::move(journal)).Run();
} catch (const dnnl::error& error) {
  return internal::Error(StatusCode::kDeviceError, "oneDNN: {}", error.what());
}

}  // namespace planreg::importer
