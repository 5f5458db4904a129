// A build from families: a search in each bucket, with the budget shared between them.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "importer/tuner/device/checker.h"
#include "importer/tuner/search/bucket_search.h"
#include "importer/tuner/search/build_driver.h"
#include "importer/tuner/search/incumbents.h"
#include "importer/writer/output_file.h"
#include "lib/expr/device_facts.h"
#include "lib/store/format.h"

namespace planreg::importer {
namespace {

using internal::Error;

// Lets a registry stand in for a journal that is gone.
void RememberSamples(const BucketView& bucket, WorkerPool* workers) {
  for (const auto& [key, sampled] : bucket.problems) {
    const JobKind kind = sampled.is_exact ? JobKind::kTimeClosely : JobKind::kTime;
    for (const KernelTime& time : sampled.times) {
      const std::string& revision = bucket.kernels.at(time.kernel).family->record.revision;
      workers->Remember({kind, std::string(time.kernel), revision, "", &sampled.problem},
                        {.time_ns = time.time_ns, .spread = time.spread});
    }
  }
}

class FamilyBuild : public BuildDriver {
 public:
  FamilyBuild(const BuildOptions& options, std::optional<Journal> journal, std::string drafts)
      : BuildDriver(options, std::move(journal)),
        targets_(MakeTargets(options.problems)),
        folder_(std::move(drafts)) {}
  ~FamilyBuild() override { RemoveDrafts(); }

  Result<BuildEstimate> Estimate() {
    PLANREG_TRY(TakeInPrevious());
    PLANREG_TRY(MakeDraftFolder());
    PLANREG_TRY(StartSearches());
    BuildEstimate estimate;
    for (BucketSearch& search : searches_) PLANREG_TRY(search.CountWork(&estimate.work));
    estimate.samples_known = workers_.samples_reused();
    estimate.seconds = EstimateSeconds(estimate.work, device_, workers_.size());
    return estimate;
  }

 private:
  void RemoveDrafts() const {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  Status MakeDraftFolder() const {
    RemoveDrafts();  // Those of a build that was killed.
    return mkdir(folder_.c_str(), 0777) == 0 ? Status() : internal::SystemError("create", folder_);
  }

  Status TakeInPrevious() {
    if (options_.start_afresh || internal::IsMissingOrEmpty(options_.output)) return {};
    PLANREG_ASSIGN(const RegistryView previous, RegistryView::Open(options_.output));
    for (const DeviceInfo& known : previous.devices) {
      if (known.name != device_.name) continue;
      device_.calibration = known.calibration;
      if (known.max_threads != 0 && known.max_threads < device_.max_threads)
        LimitThreads(known.max_threads);
    }
    for (const BucketView& bucket : previous.buckets) {
      if (bucket.device != device_.name) continue;
      RememberSamples(bucket, &workers_);
      incumbents_.Add(bucket);
      for (const auto& [name, kernel] : bucket.kernels) {
        previous_kernels_[bucket.name].emplace(name);
        previous_revisions_[kernel.family->record.name] = kernel.family->record.revision;
      }
    }
    if (!options_.retune) return {};
    // Named after the file that it replaces, a round resumes until it has done so.
    PLANREG_ASSIGN(const std::string bytes, internal::ReadWholeFile(options_.output, SIZE_MAX));
    workers_.StartRound(internal::ToHex(internal::HashBytes(bytes)));
    return {};
  }

  Status WriteTo(Writer* writer) override {
    for (size_t i = 0; i < searches_.size(); ++i) {
      const KernelTable& table = searches_[i].table();
      for (const Problem& problem : targets_[i].exact) {
        if (options_.retune && std::isfinite(table.BestTimeOn(problem)))
          writer->RemoveTimings(device_.name, problem);
      }
      PLANREG_TRY(table.WriteTo(writer));
    }
    writer->Fit({.pruning = Pruning::kOn});
    return {};
  }

  Result<Outcome> Measure(const Job& job) {
    Outcome outcome;
    PLANREG_TRY(workers_.Run(
        "", {job}, {}, {.done = [&](const Job&, const Outcome& result) { outcome = result; }}));
    if (outcome.succeeded()) return outcome;
    return Error(StatusCode::kDeviceError, "cannot time kernels on {}: {}", device_.name,
                 outcome.message);
  }

  bool HasAnalyticModels() const {
    for (const FamilyDefinition& family : options_.families) {
      for (const Target& target : targets_) {
        if (family.spec.cost_model == CostModel::kAnalytic && family.Serves(target.likes[0]))
          return true;
      }
    }
    return false;
  }

  Status Calibrate() {
    activity_ = "starting on " + device_.name;
    PLANREG_ASSIGN(const Outcome launch, Measure({.kind = JobKind::kCalibrate}));
    device_.launch_ns = std::round(launch.time_ns);
    // A GPU's bandwidth also bounds the other models' predictions.
    if (device_.calibration.size() < internal::kCalibratedFactCount &&
        (device_.is_gpu || HasAnalyticModels())) {
      activity_ = "calibrating " + device_.name;
      // The revision keeps a journal from answering with fewer facts.
      PLANREG_ASSIGN(const Outcome memory,
                     Measure({.kind = JobKind::kCalibrateMemory,
                              .revision = std::to_string(internal::kCalibratedFactCount)}));
      device_.calibration = memory.calibration;
    }
    return {};
  }

  void LimitThreads(size_t limit) {
    device_.max_threads = limit;
    workers_.LimitThreads(limit);
  }

  // Fallbacks size their work-groups by the device's limit. Where the driver allows one of them
  // fewer threads, that becomes the device's limit in the registry. Returns whether it did.
  bool LowerLimitForFallbacks() {
    for (BucketSearch& search : searches_) {
      for (const SearchedKernel& kernel : search.table().kernels()) {
        const Outcome* rejection = kernel.rejection();
        const size_t limit = rejection && kernel.is_fallback() ? rejection->thread_limit : 0;
        if (limit == 0 || limit >= device_.max_threads) continue;
        Warn(
            fmt::format("the driver allows {} only {} threads in a work-group, so the registry "
                        "keeps all kernels of this device to that",
                        kernel.name, limit));
        LimitThreads(limit);
        return true;
      }
    }
    return false;
  }

  Status Cover() override {
    PLANREG_TRY(TakeInPrevious());
    PLANREG_TRY(MakeDraftFolder());
    WarnOfMissingCompiler();
    PLANREG_TRY(Calibrate());
    PLANREG_TRY(StartSearches());
    for (size_t i = 0; i < searches_.size();) {
      const Status covered = searches_[i++].Cover();
      if (LowerLimitForFallbacks()) {
        PLANREG_TRY(StartSearches());
        i = 0;
      } else {
        PLANREG_TRY(covered);
      }
    }
    return {};
  }

  // Refuses a problem that has no kernel, and kernels that the output has no room for, before any
  // bucket is timed.
  Status StartSearches() {
    searches_.clear();
    PLANREG_ASSIGN(Writer rehearsal,
                   options_.start_afresh ? Writer() : internal::OpenOrStart(options_.output));
    PLANREG_TRY(rehearsal.AddDevice(device_));
    for (const Target& target : targets_) {
      const std::string name = internal::Describe(internal::RequirementsOf(target.likes[0]));
      const auto observe = [this, name, &target](std::string_view activity, double fraction) {
        activity_ = fmt::format("{}: {}", name, activity);
        fraction_ = finished_share_ + fraction * target.share;
        ShowProgress();
      };
      BucketSearch& search = searches_.emplace_back(
          options_, target, device_, &workers_,
          fmt::format("{}/{}-{}-", folder_, device_.max_threads, searches_.size()), observe);
      search.table().ShareWith(previous_kernels_[name]);
      PLANREG_TRY(search.Enumerate());
      PLANREG_TRY(internal::At(options_.output, search.table().WriteTo(&rehearsal)));
    }
    return {};
  }

  Status Tune() override {
    PLANREG_TRY(TuneBuckets());
    for (size_t i = 0; i < searches_.size(); ++i) {
      incumbents_.Defend(targets_[i].exact, &searches_[i].table());
      ReportRejections(searches_[i].table());
      if (searches_[i].table().is_full()) {
        Warn(fmt::format("{} has reached the limit of {} kernels, so the search added no more",
                         internal::Describe(internal::RequirementsOf(targets_[i].likes[0])),
                         internal::kMaxDescriptorsInBucket));
      }
      report_.workload_problems += targets_[i].exact.size();
      report_.exact_problems += searches_[i].CountExactResults();
      report_.ran_out_of_time |= searches_[i].ran_out_of_time();
    }
    for (const std::string& warning : workers_.steadiness().Warnings()) Warn(warning);
    WarnOfChangedFamilies();
    for (const FamilyDefinition& family : options_.families) {
      if (IsAskedFor(family)) JudgeFamily(family);
    }
    return {};
  }

  // What a bucket leaves of its share goes to those after it. If much is left at the end, the
  // buckets that ran out get another turn.
  Status TuneBuckets() {
    constexpr double kLeastShareForASecondTurn = 0.1;
    if (workers_.samples_measured() > 0) PLANREG_TRY(workers_.ProbeSpeed());
    for (size_t i = 0; i < searches_.size(); ++i) {
      for (size_t j = 0; !targets_[i].is_reorder() && targets_[j].is_reorder(); ++j) {
        PLANREG_TRY(searches_[i].table().Include(searches_[j].table()));
      }
      PLANREG_TRY(TuneBucket(i, 1 - finished_share_));
    }
    double open_share = 0;
    for (size_t i = 0; i < searches_.size(); ++i)
      open_share += searches_[i].ran_out_of_time() ? targets_[i].share : 0;
    for (size_t i = 0; i < searches_.size(); ++i) {
      if (!searches_[i].ran_out_of_time()) continue;
      if (SecondsLeft() * targets_[i].share / open_share >
          std::max(kLeastShareForASecondTurn * options_.budget_seconds * targets_[i].share, 2.0)) {
        finished_share_ = 1 - open_share;
        PLANREG_TRY(TuneBucket(i, open_share));
      }
      open_share -= targets_[i].share;
    }
    return {};
  }

  // `open_share` is that of all the buckets that still wait for a turn, this one included.
  Status TuneBucket(size_t index, double open_share) {
    const double share = std::min(1.0, targets_[index].share / open_share);
    const size_t measured = workers_.samples_measured();
    PLANREG_TRY(searches_[index].Tune(After(Clock::now(), SecondsLeft() * share)));
    if (workers_.samples_measured() > measured) PLANREG_TRY(workers_.ProbeSpeed());
    fraction_ = finished_share_ += targets_[index].share;
    return {};
  }

  // For measuring: the last fit has been set aside.
  double SecondsLeft() const {
    const size_t buckets = std::count_if(targets_.begin(), targets_.end(),
                                         [](const Target& target) { return !target.is_reorder(); });
    const Clock::time_point end = After(options_.start, options_.budget_seconds);
    return SecondsForMeasuring(Seconds(end - Clock::now()).count(), SampleCount(), buckets,
                               device_);
  }

  // That an OpenCL build passes over the CUDA families goes without saying.
  void WarnOfMissingCompiler() const {
    const Backend& backend = *workers_.device().backend;
    if (backend.api != Api::kCuda || !options_.kernels.empty()) return;
    for (const FamilyDefinition& family : options_.families) {
      const auto is_served = [&](const Target& target) { return family.Serves(target.likes[0]); };
      if (std::none_of(targets_.begin(), targets_.end(), is_served)) continue;
      const Status status = CheckLaunchable(backend, family.spec);
      if (!status.ok()) return Warn("some families are left out: " + status.message());
    }
  }

  void WarnOfChangedFamilies() {
    for (BucketSearch& search : searches_) {
      for (const SearchedKernel& kernel : search.table().kernels()) {
        const auto previous = previous_revisions_.extract(kernel.family->spec.name);
        if (!previous || previous.mapped() == kernel.revision) continue;
        Warn(fmt::format("{} changed from revision {} to {}, so its earlier samples were dropped",
                         previous.key(), previous.mapped(), kernel.revision));
      }
    }
  }

  // The others may well have no kernel: many built-in families are for some devices alone.
  bool IsAskedFor(const FamilyDefinition& family) const {
    if (options_.kernels.empty()) return !family.is_built_in;
    return std::any_of(options_.kernels.begin(), options_.kernels.end(),
                       [&](const auto& wanted) { return wanted.family == family.spec.name; });
  }

  // A family fails only if more time, or another shard, could not give it a kernel that works.
  void JudgeFamily(const FamilyDefinition& family) {
    bool serves = false;
    size_t kernels = 0;
    size_t rejected = 0;
    for (size_t i = 0; i < searches_.size(); ++i) {
      serves |= family.Serves(targets_[i].likes[0]);
      for (const SearchedKernel& kernel : searches_[i].table().kernels()) {
        if (kernel.family != &family) continue;
        if (kernel.works()) return;
        ++kernels;
        rejected += kernel.is_rejected;
      }
    }
    const std::string& name = family.spec.name;
    if (!serves)
      return Warn(name +
                  " has no descriptor in this build: no problem has its operation and direction");
    const bool is_partial = report_.ran_out_of_time || options_.shard_count > 1;
    const bool explores =
        options_.explore ||
        std::any_of(options_.kernels.begin(), options_.kernels.end(), [&](const auto& wanted) {
          return wanted.family == name && !wanted.values.empty();
        });
    if (is_partial && (explores || rejected < kernels)) return;
    report_.failed_families.push_back(name);
    if (kernels == 0) {
      Warn(name +
           " has no descriptor in this build: none that was tried meets its constraints and the "
           "device's limits");
    } else if (rejected < kernels) {
      Warn(fmt::format("{} of the kernels of {} fit no problem, or could not be run on one",
                       kernels - rejected, name));
    }
  }

  // One line for each family and kind of failure; dump has them all.
  void ReportRejections(const KernelTable& table) {
    std::map<std::pair<std::string, Failure>, std::pair<int, std::string>> groups;
    for (const SearchedKernel& kernel : table.kernels()) {
      for (const auto& [key, finding] : kernel.findings) {
        const Outcome& outcome = finding.outcome;
        if (!outcome.failure || outcome.failure == Failure::kCutShort) continue;
        ++report_.rejections[*outcome.failure];
        auto& [count, first] = groups[{kernel.family->spec.name, *outcome.failure}];
        if (count++ == 0)
          first = fmt::format("{} on '{}': {}", kernel.name, finding.problem->ToString(),
                              outcome.message);
      }
    }
    for (const auto& [kind, group] : groups) {
      Warn(fmt::format("rejected {} of {} ({}), such as {}", group.first, kind.first,
                       FailureWords(kind.second), group.second));
    }
  }

  const std::vector<Target> targets_;
  std::string folder_;  // Holds the drafts.
  Incumbents incumbents_;
  std::map<std::string, std::string> previous_revisions_;          // By family.
  std::map<std::string, std::set<std::string>> previous_kernels_;  // By bucket.
  std::deque<BucketSearch> searches_;
  double finished_share_ = 0;
};

}  // namespace

Result<BuildReport> BuildWithFamilies(const BuildOptions& options, Journal journal) {
  return FamilyBuild(options, std::move(journal), options.output + ".drafts").Run();
}

Result<BuildEstimate> EstimateBuild(const BuildOptions& options) {
  PLANREG_TRY(CheckBuildOptions(options));
  std::optional<Journal> journal;
  std::error_code error;
  if (!options.start_afresh && std::filesystem::exists(JournalPathOf(options.output), error)) {
    PLANREG_ASSIGN(journal, Journal::Open(JournalPathOf(options.output), false));
  }
  const std::string drafts =
      std::filesystem::temp_directory_path(error) / fmt::format("planreg-{}.drafts", getpid());
  return FamilyBuild(options, std::move(journal), drafts).Estimate();
}

}  // namespace planreg::importer
