#include "importer/search/build.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "importer/bench/checker.h"
#include "importer/search/bucket_search.h"
#include "lib/store/snapshot.h"

namespace planreg::importer {
namespace {

using internal::Error;

// Of the budget, what the final fit and the file take.
constexpr double kReservedShare = 0.05;
constexpr double kReservedSeconds = 0.5;

// Holds the drafts. One that a killed build left behind is cleared by the next.
class WorkFolder {
 public:
  explicit WorkFolder(const std::string& output) : path_(output + ".drafts") {}
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder() { Remove(); }

  Status Create() {
    Remove();
    std::error_code error;
    std::filesystem::create_directory(path_, error);
    return error ? Error(StatusCode::kIoError, "cannot create {}: {}", path_, error.message())
                 : Status();
  }
  const std::string& path() const { return path_; }

 private:
  void Remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path_;
};

Status CheckFamilies(const BuildOptions& options) {
  std::set<std::string> names;
  for (const FamilyDefinition& family : options.families) {
    const FamilySpec& spec = family.spec;
    if (!names.insert(spec.name).second)
      return internal::Invalid("{}: there is already a family called {}", family.origin, spec.name);
  }
  for (const FamilyDefinition& family : options.families) {
    if (family.spec.dimensions.empty() ||
        names.contains(ReferenceFamilyName(family.spec.operation)))
      continue;
    return internal::Invalid("{}: operation {} needs a [reference] kernel", family.origin,
                             family.spec.operation);
  }
  for (const PartialDescriptor& kernel : options.kernels) {
    const auto family =
        std::find_if(options.families.begin(), options.families.end(),
                     [&](const auto& known) { return known.spec.name == kernel.family; });
    if (family == options.families.end())
      return internal::Invalid("there is no family called '{}'", kernel.family);
    PLANREG_TRY(Narrow(*family, kernel).status());
  }
  return {};
}

// The registry that is to be added to; nothing if there is none yet.
Result<std::optional<Registry>> OpenPrevious(const BuildOptions& options) {
  std::error_code missing;
  if (options.start_afresh || !std::filesystem::exists(options.output, missing) ||
      std::filesystem::file_size(options.output, missing) == 0) {
    return std::optional<Registry>();
  }
  Result<Registry> registry = Registry::Open(options.output);
  if (!registry.ok())
    return Error(registry.status().code(), "{}; --fresh replaces it", registry.status().message());
  return std::optional(*registry);
}

// Lets a registry stand in for a journal that is gone.
Status RememberSamples(const internal::StoredBucket& bucket, Lab* lab) {
  std::map<std::string_view, std::string> revisions;
  for (size_t i = 0; i < bucket.families.size(); ++i) {
    for (const schema::Descriptor* descriptor :
         internal::Items(bucket.record->groups()->Get(i)->descriptors())) {
      revisions[internal::View(descriptor->name())] = bucket.families[i]->record.revision;
    }
  }
  PLANREG_ASSIGN(const std::vector<Problem> problems, internal::ReadSampledProblems(bucket));
  for (const schema::Sample& sample : internal::Span(bucket.samples->samples())) {
    const std::string kernel = bucket.samples->kernels()->Get(sample.kernel())->str();
    const bool is_exact = bucket.samples->is_exact()->Get(sample.problem()) != 0;
    lab->Remember({is_exact ? JobKind::kTimeClosely : JobKind::kTime, kernel, revisions[kernel], "",
                   &problems[sample.problem()]},
                  {.time_ns = sample.time_ns(), .spread = sample.spread()});
  }
  return {};
}

class Builder {
 public:
  Builder(const BuildOptions& options, Journal journal)
      : options_(options),
        device_(options.lab.device.info),
        targets_(MakeTargets(options.problems)),
        folder_(options.output),
        lab_(options.lab, std::move(journal)) {
    lab_.set_heartbeat([this] { ShowProgress(); });
  }

  Result<BuildReport> Run() {
    PLANREG_TRY(TakeInPrevious());
    PLANREG_TRY(folder_.Create());
    PLANREG_TRY(Calibrate());
    PLANREG_TRY(Cover());
    PLANREG_TRY(Tune());
    BuildReport report;
    activity_ = "fitting models";
    ShowProgress();
    for (size_t i = 0; i < searches_.size(); ++i) {
      PLANREG_TRY(searches_[i].roster().WriteTo(&writer_));
      WarnOfRejections(searches_[i].roster());
      report.workload_problems += targets_[i].exact.size();
      report.exact_problems += searches_[i].CountExactResults();
      report.ran_out_of_time |= searches_[i].ran_out_of_time();
    }
    writer_.Fit({.pruning = Pruning::kOn});
    PLANREG_TRY(writer_.Publish(options_.output));
    report.samples_measured = lab_.samples_measured();
    report.samples_reused = lab_.samples_reused();
    return report;
  }

 private:
  Status TakeInPrevious() {
    PLANREG_ASSIGN(const std::optional<Registry> previous, OpenPrevious(options_));
    if (!previous) return {};
    PLANREG_ASSIGN(writer_, Writer::Open(options_.output));
    if (const Status status = writer_.AddDevice(device_); !status.ok()) {
      return Error(status.code(), "{}: {}; --fresh replaces it", options_.output, status.message());
    }
    for (const internal::StoredBucket& bucket : RegistryAccess::Of(*previous).buckets()) {
      if (bucket.device() == device_.name) PLANREG_TRY(RememberSamples(bucket, &lab_));
    }
    return {};
  }

  Status Calibrate() {
    activity_ = "starting on " + device_.name;
    Outcome outcome;
    PLANREG_TRY(lab_.Run("", {Job{.kind = JobKind::kCalibrate}}, {},
                         {.done = [&](const Job&, const Outcome& result) { outcome = result; }}));
    if (!outcome.succeeded())
      return Error(StatusCode::kDeviceError, "cannot time kernels on {}: {}", device_.name,
                   outcome.message);
    device_.launch_ns = std::round(outcome.time_ns);
    return writer_.AddDevice(device_);
  }

  Status Cover() {
    for (const Target& target : targets_) {
      const std::string name = internal::Describe(internal::RequirementsOf(target.likes[0]));
      const auto observe = [this, name, &target](std::string_view activity, double fraction) {
        activity_ = fmt::format("{}: {}", name, activity);
        fraction_ = finished_share_ + fraction * target.share;
        ShowProgress();
      };
      searches_.emplace_back(options_, target, device_, &lab_,
                             fmt::format("{}/{}-", folder_.path(), searches_.size()), observe);
      PLANREG_TRY(searches_.back().Cover());
    }
    return {};
  }

  // What a bucket leaves of its share goes to those after it.
  Status Tune() {
    tuning_start_ = Clock::now();
    const Clock::time_point end =
        After(options_.start, options_.budget_seconds * (1 - kReservedShare) - kReservedSeconds);
    for (size_t i = 0; i < searches_.size(); ++i) {
      for (size_t j = 0; !targets_[i].is_reorder() && targets_[j].is_reorder(); ++j) {
        PLANREG_TRY(searches_[i].roster().Include(searches_[j].roster()));
      }
      const Clock::time_point now = Clock::now();
      const double seconds =
          Seconds(end - now).count() * std::min(1.0, targets_[i].share / (1 - finished_share_));
      PLANREG_TRY(searches_[i].Tune(After(now, seconds)));
      fraction_ = finished_share_ += targets_[i].share;
    }
    return {};
  }

  void ShowProgress() const {
    if (!options_.on_progress) return;
    Progress progress{activity_, lab_.samples_measured() + lab_.samples_reused(), fraction_};
    double left = options_.budget_seconds - Seconds(Clock::now() - options_.start).count();
    if (fraction_ > 0.1)
      left = std::min(left,
                      Seconds(Clock::now() - tuning_start_).count() * (1 - fraction_) / fraction_);
    if (std::isfinite(left)) progress.seconds_left = std::max(left, 0.0);
    options_.on_progress(progress);
  }

  // One line for each family and kind of failure; dump has them all.
  void WarnOfRejections(const Roster& roster) const {
    std::map<std::pair<std::string, Failure>, std::pair<int, std::string>> groups;
    for (const RosterKernel& kernel : roster.kernels()) {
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
      if (!options_.on_warning) continue;
      options_.on_warning(fmt::format("rejected {} of {} ({}), such as {}", group.first, kind.first,
                                      FailureWords(kind.second), group.second));
    }
  }

  const BuildOptions& options_;
  DeviceInfo device_;
  const std::vector<Target> targets_;
  WorkFolder folder_;
  Lab lab_;
  Writer writer_;
  std::deque<BucketSearch> searches_;
  std::string activity_;
  double fraction_ = 0;
  double finished_share_ = 0;
  Clock::time_point tuning_start_;
};

}  // namespace

Result<BuildReport> BuildRegistry(const BuildOptions& options) {
  if (options.problems.empty()) return internal::Invalid("there are no problems to build for");
  PLANREG_TRY(CheckFamilies(options));
  PLANREG_TRY(OpenPrevious(options).status());
  // The journal's lock also keeps two builds from aiming at one file.
  PLANREG_ASSIGN(Journal journal,
                 Journal::Open(JournalPathOf(options.output), options.start_afresh));
  return Builder(options, std::move(journal)).Run();
}

}  // namespace planreg::importer
