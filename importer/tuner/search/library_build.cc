// A build from a library's own kernels: all that it offers for a problem are timed on that problem.
#include <algorithm>

#include "importer/operations/draw.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/search/build_driver.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"

namespace planreg::importer {
namespace {

// Small enough for a reference implementation.
constexpr DrawLimits kCoverLimits = {1e7, 1e6};
// A kernel this many times slower than the best so far is timed once.
constexpr double kSlowFactor = 3;
// On a workload's problem, those this near the best are timed again, closely.
constexpr double kContenderFactor = 1.25;

// One set of traits, layouts included, and its stream of random problems.
struct TraitsStream {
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

class LibraryBuild : public BuildDriver {
 public:
  LibraryBuild(const BuildOptions& options, Journal journal, KernelLibrary* library)
      : BuildDriver(options, std::move(journal)), library_(*library) {}

 private:
  // Each set of traits gets one small problem.
  Status Cover() override {
    const std::string_view title = workers_.device().backend->title;
    activity_ = fmt::format("timing {}", title);
    PLANREG_TRY(writer_.AddDevice(device_));
    SortProblems();
    if (streams_.empty())
      return internal::Error(StatusCode::kUnsupported, "{} can run none of the problems here",
                             title);
    for (TraitsStream& stream : streams_) {
      bool has_timings = false;
      for (int attempt = 0; attempt < 8 && !has_timings; ++attempt) {
        PLANREG_ASSIGN(has_timings, Measure(stream.Draw(kCoverLimits), false));
      }
    }
    return {};
  }

  Status WriteTo(Writer* writer) override {
    PLANREG_TRY(writer->Merge(writer_));
    // No req can say where a library offers a kernel, so no kernel can stand in for another.
    writer->Fit({.pruning = Pruning::kOff});
    return {};
  }

  // One warning for each cause.
  void WarnOnce(const std::string& cause, const Problem& example) {
    if (warned_of_.insert(cause).second)
      Warn(fmt::format("{}, as for '{}'", cause, example.ToString()));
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

  std::vector<ExternalKernel> KernelsFor(const Problem& problem, bool is_wanted) {
    auto kernels = library_.ListKernels(
        problem, is_wanted || problem.OperationCount() <= kCoverLimits.max_operations);
    if (kernels.ok()) return *std::move(kernels);
    if (is_wanted) WarnOnce("skipped problems because " + kernels.status().message(), problem);
    return {};
  }

  // The workload's problems, costliest first, take turns with random ones.
  Status Tune() override {
    const Clock::time_point end = After(options_.start, options_.budget_seconds * 0.95 - 0.5);
    deadlines_ = {end, end};
    const auto units = static_cast<double>(std::max<uint64_t>(device_.compute_units, 1));
    const DrawLimits limits = {units * (device_.is_gpu ? 5e7 : 1e9), std::min(units * 2e7, 2e8)};
    const size_t drawn = streams_.size() * options_.library_training_problems;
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

  // Whether any kernel was timed. The library's own choice goes first, so a problem that the budget
  // cuts short has no worse a result than that.
  Result<bool> Measure(const Problem& problem, bool is_exact) {
    const std::vector<ExternalKernel> kernels = KernelsFor(problem, is_exact);
    std::vector<Job> jobs(kernels.size());
    for (size_t i = 0; i < jobs.size(); ++i)
      jobs[i] = {.kind = JobKind::kTime, .kernel = kernels[i].name, .problem = &problem, .tag = i};
    std::map<std::string, double> times_ns;
    double best_ns = std::numeric_limits<double>::max() / kSlowFactor / 2;
    Status status;
    const auto admit = [&](Job* job) {
      job->cut_off_ns = kSlowFactor * best_ns;
      return true;
    };
    const auto done = [&](const Job& job, const Outcome& outcome) {
      if (status.ok()) status = Record(kernels[job.tag], problem, outcome, is_exact);
      if (!outcome.succeeded()) return;
      times_ns.emplace(job.kernel, outcome.time_ns);
      best_ns = std::min(best_ns, outcome.time_ns);
    };
    PLANREG_TRY(workers_.Run("", jobs, deadlines_, {admit, done}));
    std::erase_if(jobs, [&](const Job& job) {
      return !times_ns.contains(job.kernel) || times_ns[job.kernel] > kContenderFactor * best_ns;
    });
    for (Job& job : jobs) job.kind = JobKind::kTimeClosely;
    if (is_exact && jobs.size() > 1) PLANREG_TRY(workers_.Run("", jobs, deadlines_, {admit, done}));
    PLANREG_TRY(status);
    return !times_ns.empty();
  }

  Status Record(const ExternalKernel& kernel, const Problem& problem, const Outcome& outcome,
                bool is_exact) {
    if (outcome.is_unknown) {
      WarnOnce(fmt::format("could not time {}: {}", kernel.name, outcome.message), problem);
      return {};
    }
    if (declared_.insert(kernel.name).second) PLANREG_TRY(writer_.AddKernel(device_.name, kernel));
    if (outcome.failure && outcome.failure != Failure::kCutShort) {
      if (rejected_.insert(kernel.name).second) ++report_.rejections[*outcome.failure];
      WarnOnce(fmt::format("rejected {} ({})", kernel.name, FailureWords(*outcome.failure)),
               problem);
    }
    return WriteOutcome(device_.name, kernel.name, problem, outcome, is_exact, &writer_);
  }

  KernelLibrary& library_;
  Writer writer_;
  std::vector<TraitsStream> streams_;
  std::vector<WeightedProblem> exact_;
  std::set<std::string> declared_;
  std::set<std::string> rejected_;
  std::set<std::string> warned_of_;
  Deadlines deadlines_;
};

}  // namespace

Result<BuildReport> BuildWithLibrary(const BuildOptions& options, Journal journal) {
  const Device& device = options.workers.device;
  PLANREG_ASSIGN(const auto library, device.backend->open_library(device));
  return LibraryBuild(options, std::move(journal), library.get()).Run();
}

}  // namespace planreg::importer
