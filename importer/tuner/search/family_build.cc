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
    BuildEstimate estimate;
    for (const Target& target : targets_) {
      BucketSearch search(options_, target, device_, &workers_, folder_ + "/",
                          [](std::string_view, double) {});
      PLANREG_TRY(search.CountWork(&estimate.work));
    }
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
      if (known.name == device_.name) device_.calibration = known.calibration;
    }
    for (const BucketView& bucket : previous.buckets) {
      if (bucket.device != device_.name) continue;
      RememberSamples(bucket, &workers_);
      incumbents_.Add(bucket);
      for (const auto& [name, kernel] : bucket.kernels)
        previous_revisions_[kernel.family->record.name] = kernel.family->record.revision;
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
    if (device_.calibration.size() < internal::kCalibratedFactCount && HasAnalyticModels()) {
      activity_ = "calibrating " + device_.name;
      // The revision keeps a journal from answering with fewer facts.
      PLANREG_ASSIGN(const Outcome memory,
                     Measure({.kind = JobKind::kCalibrateMemory,
                              .revision = std::to_string(internal::kCalibratedFactCount)}));
      device_.calibration = memory.calibration;
    }
    return {};
  }

  Status Cover() override {
    PLANREG_TRY(TakeInPrevious());
    PLANREG_TRY(MakeDraftFolder());
    PLANREG_TRY(Calibrate());
    for (const Target& target : targets_) {
      const std::string name = internal::Describe(internal::RequirementsOf(target.likes[0]));
      const auto observe = [this, name, &target](std::string_view activity, double fraction) {
        activity_ = fmt::format("{}: {}", name, activity);
        fraction_ = finished_share_ + fraction * target.share;
        ShowProgress();
      };
      searches_.emplace_back(options_, target, device_, &workers_,
                             fmt::format("{}/{}-", folder_, searches_.size()), observe);
      PLANREG_TRY(searches_.back().Cover());
    }
    return {};
  }

  Status Tune() override {
    PLANREG_TRY(TuneBuckets());
    for (size_t i = 0; i < searches_.size(); ++i) {
      incumbents_.Defend(targets_[i].exact, &searches_[i].table());
      WarnOfRejections(searches_[i].table());
      report_.workload_problems += targets_[i].exact.size();
      report_.exact_problems += searches_[i].CountExactResults();
      report_.ran_out_of_time |= searches_[i].ran_out_of_time();
    }
    for (const std::string& warning : workers_.steadiness().Warnings()) Warn(warning);
    WarnOfChangedFamilies();
    // The open keys of a partial descriptor are searched only if there is time.
    if (options_.kernels.empty() || !report_.ran_out_of_time) WarnOfEmptyFamilies();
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

  // Only of those that the user asked for: many built-in ones are for some devices alone.
  void WarnOfEmptyFamilies() {
    for (const FamilyDefinition& family : options_.families) {
      const bool is_wanted =
          options_.kernels.empty()
              ? !family.is_built_in
              : std::any_of(options_.kernels.begin(), options_.kernels.end(),
                            [&](const auto& wanted) { return wanted.family == family.spec.name; });
      bool serves = false;
      bool has_descriptors = false;
      for (size_t i = 0; i < searches_.size(); ++i) {
        serves |= family.Serves(targets_[i].likes[0]);
        for (const SearchedKernel& kernel : searches_[i].table().kernels())
          has_descriptors |= kernel.family == &family;
      }
      if (!is_wanted || has_descriptors) continue;
      Warn(fmt::format("{} has no descriptor in this build: {}", family.spec.name,
                       serves ? "none that was tried meets its constraints and the device's limits"
                              : "no problem has its operation and direction"));
    }
  }

  // One line for each family and kind of failure; dump has them all.
  void WarnOfRejections(const KernelTable& table) const {
    std::map<std::pair<std::string, Failure>, std::pair<int, std::string>> groups;
    for (const SearchedKernel& kernel : table.kernels()) {
      for (const auto& [key, finding] : kernel.findings) {
        const Outcome& outcome = finding.outcome;
        if (!outcome.failure || outcome.failure == Failure::kCutShort) continue;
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
  std::map<std::string, std::string> previous_revisions_;  // By family.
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
