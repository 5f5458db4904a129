#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "lib/base/error.h"
#include "lib/store/format.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/lock_file.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct VerifyOptions {
  std::string path;
  ProblemArguments problems;
  LimitArguments limits;
  std::vector<std::string> overlays;
  std::string device;
  std::string lock;
  bool as_json = false;
};

// Opening a registry shows that its records are well formed. This shows that they work together.
class RegistryChecker {
 public:
  RegistryChecker(std::span<const LoadedRegistry> layers, const Query& limits)
      : layers_(layers), limits_(limits) {}

  std::vector<std::string>& faults() { return faults_; }
  size_t plans() const { return plans_; }

  Status CheckDevice(const std::string& device, std::span<const importer::WorkloadEntry> workload) {
    PLANREG_ASSIGN(const Selector selector, SelectorOver(layers_, device));
    for (const LoadedRegistry& layer : layers_) {
      for (const auto& [id, bucket] : layer.contents.buckets) {
        if (bucket.name.device != device) continue;
        for (const auto& [key, sampled] : bucket.problems) CheckPlans(selector, sampled.problem);
        for (const auto& [bytes, pin] : bucket.exact_pins) CheckPin(selector, pin, bytes);
        for (const auto& [condition, pin] : bucket.range_pins) CheckPin(selector, pin, {});
      }
      for (const internal::StoredBucket& stored : RegistryAccess::Of(layer.registry).buckets()) {
        if (stored.device() != device) continue;
        CheckExactResults(
            stored, layer.contents.buckets.at(internal::BucketIdOf(device, stored.requirements())));
      }
    }
    for (const importer::WorkloadEntry& entry : workload) {
      if (CheckPlans(selector, entry.problem)) continue;
      Report(device, entry.text,
             "nothing fits: " + selector.Explain(entry.problem, limits_).reason);
    }
    return {};
  }

 private:
  void Report(std::string_view device, std::string_view place, std::string_view fault) {
    faults_.push_back(fmt::format("{}: {}: {}", device, place, fault));
  }

  // Returns whether anything fits.
  bool CheckPlans(const Selector& selector, const Problem& problem) {
    bool fits = false;
    for (const bool model_only : {false, true}) {
      Candidate first;
      Query query = limits_;
      query.model_only = model_only;
      if (!selector.Select(problem, {&first, 1}, query).ok()) continue;
      fits = true;
      ++plans_;
      if (const Status status = selector.Resolve(problem, first, &plan_); !status.ok()) {
        Report(selector.device().name, problem.ToString(),
               fmt::format("{} has no plan: {}", first.kernel, status.message()));
        break;
      }
    }
    return fits;
  }

  // `canonical` is empty for a pin over ranges.
  void CheckPin(const Selector& selector, const internal::DraftPin& pin,
                std::string_view canonical) {
    const std::string& device = selector.device().name;
    const Result<Problem> problem = Problem::Parse(pin.problem);
    if (!problem.ok() || (!canonical.empty() && canonical != internal::CanonicalBytes(*problem))) {
      Report(device, pin.problem, "its pin is malformed");
      return;
    }
    const std::string obstacle = FindObstacle(selector, *problem, pin.kernel);
    if (obstacle.empty()) return;
    // The problem of a pin over ranges may lie outside them, and then need not fit.
    Candidate first;
    if (!canonical.empty() || !FindIdentity(layers_, device, *problem, pin.kernel) ||
        selector.Select(*problem, {&first, 1}).ignored.pin) {
      Report(device, pin.problem, fmt::format("pinned kernel {} {}", pin.kernel, obstacle));
    }
  }

  void CheckExactResults(const internal::StoredBucket& stored,
                         const internal::DraftBucket& bucket) {
    const schema::ExactResults* exact = stored.record->exact();
    if (!exact) return;
    for (const schema::ExactProblem& entry : internal::Span(exact->problems())) {
      const internal::Hash128 key{entry.key_high(), entry.key_low()};
      const auto problem = bucket.problems.find(key);
      const auto has_sample = [&](const schema::Measured& measured) {
        const schema::Group* group = stored.record->groups()->Get(measured.group());
        const auto name = internal::View(group->descriptors()->Get(measured.descriptor())->name());
        const auto& samples = bucket.kernels.find(name)->second.samples;
        const auto sample = samples.find(key);
        return sample != samples.end() && sample->second.time_ns == measured.time_ns();
      };
      const auto measured =
          internal::Span(exact->measured()).subspan(entry.measured_start(), entry.measured_size());
      const auto canonical = internal::Span(exact->canonical())
                                 .subspan(entry.canonical_start(), entry.canonical_size());
      if (problem != bucket.problems.end() &&
          internal::HashBytes(internal::AsText(canonical)) == key &&
          std::all_of(measured.begin(), measured.end(), has_sample)) {
        continue;
      }
      Report(stored.device(),
             problem != bucket.problems.end() ? problem->second.text
                                              : internal::Describe(stored.requirements()),
             "an exact result differs from the samples; refit rewrites it");
    }
  }

  std::span<const LoadedRegistry> layers_;
  Query limits_;
  std::vector<std::string> faults_;
  Plan plan_;
  size_t plans_ = 0;
};

Result<std::set<std::string>> DevicesToVerify(const VerifyOptions& options,
                                              std::span<const LoadedRegistry> layers) {
  if (!options.device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device,
                   FindStoredDevice(layers.back().registry.devices(), options.device));
    return std::set{device.name};
  }
  std::set<std::string> names;
  for (const LoadedRegistry& layer : layers) {
    for (const DeviceInfo& device : layer.registry.devices()) names.insert(device.name);
  }
  if (names.empty() && options.problems.is_given())
    return internal::Invalid("{} has no devices", options.path);
  return names;
}

Result<Exit> VerifyRegistry(VerifyOptions* options) {
  std::vector<std::string> paths = options->overlays;
  paths.push_back(options->path);
  std::vector<LoadedRegistry> layers;
  for (const std::string& path : paths) {
    PLANREG_ASSIGN(LoadedRegistry layer, LoadedRegistry::Load(path));
    options->problems.AllowOperationsOf(layer.registry);
    layers.push_back(std::move(layer));
  }
  std::vector<importer::WorkloadEntry> workload;
  if (options->problems.is_given()) {
    PLANREG_ASSIGN(workload, options->problems.Read());
  }
  PLANREG_ASSIGN(const std::set<std::string> devices, DevicesToVerify(*options, layers));
  PLANREG_ASSIGN(const Query query, options->limits.Read());
  RegistryChecker checker(layers, query);
  for (const std::string& device : devices) {
    PLANREG_TRY(internal::At(options->path, checker.CheckDevice(device, workload)));
  }
  std::vector<std::string>& faults = checker.faults();
  if (!options->lock.empty()) {
    PLANREG_ASSIGN(const std::vector<LockedPick> picks, ReadLockFile(options->lock));
    PLANREG_ASSIGN(const auto broken, CheckLock(layers, picks, query));
    faults.insert(faults.end(), broken.begin(), broken.end());
  }

  if (options->as_json) {
    PrintJson({{"ok", faults.empty()}, {"plans_checked", checker.plans()}, {"faults", faults}});
  } else {
    for (const std::string& fault : faults) PrintLine(fault);
    PrintLine(fmt::format("{}: {}; {}, {} checked", options->path,
                          faults.empty() ? "ok" : CountOf(faults.size(), "fault"),
                          DescribeContents(layers.back().contents),
                          CountOf(checker.plans(), "plan")));
  }
  return faults.empty() ? Exit::kDone : Exit::kNegative;
}

}  // namespace

Command VerifyCommand() {
  const auto options = std::make_shared<VerifyOptions>();
  Command command{"verify",
                  "Check a registry's records, plans and pins; needs no device",
                  "regtool verify my.planreg --workload resnet50.txt --lock resnet50.lock",
                  {{"registry", &options->path, "FILE", "The registry", true}},
                  [options] { return VerifyRegistry(options.get()); }};
  options->problems.AddTo(&command.options);
  options->limits.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--overlay", &options->overlays, "FILE",
        "A registry that lies over it; the first is on top"},
       {"--device", &options->device, "NAME", "Only this device"},
       {"--lock", &options->lock, "FILE", "Also check that it gives a lock file's picks"},
       {"--json", &options->as_json, "", "Print one JSON object"}});
  return command;
}

}  // namespace planreg::regtool
