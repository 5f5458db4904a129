#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/lock_file.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct DiffOptions {
  std::string paths[2];  // Old and new, like every pair here.
  ProblemArguments problems;
  LimitArguments limits;
  std::string device;
  std::string max_loss;
  bool model_only = false;
  bool fails_on_change = false;
  bool as_json = false;
};

struct PickChange {
  std::string device;
  std::string problem;
  std::string kernels[2];  // Empty where nothing fits.
  double times_ns[2] = {};

  bool is_lost() const { return kernels[1].empty(); }
  bool is_gained() const { return kernels[0].empty(); }
  bool has_times() const {
    return times_ns[0] > 0 && times_ns[1] > 0 && std::isfinite(times_ns[0] + times_ns[1]);
  }
  double loss() const { return has_times() ? times_ns[1] / times_ns[0] - 1 : 0; }
};

struct RegistryDiff {
  size_t problems = 0;
  size_t changed = 0;
  size_t lost = 0;
  size_t gained = 0;
  double totals_ns[2] = {};
  std::vector<PickChange> changes;  // Lost coverage first, then by falling loss.
  size_t kernels_added = 0;
  size_t kernels_removed = 0;
  size_t kernels_redefined = 0;

  double loss() const { return totals_ns[0] > 0 ? totals_ns[1] / totals_ns[0] - 1 : 0; }
};

using RegistryPair = std::span<const LoadedRegistry, 2>;

// Every problem that either registry has a sample or a pin for.
std::vector<importer::WorkloadEntry> KnownProblems(RegistryPair pair, std::string_view device) {
  std::map<internal::Hash128, Problem> known;
  for (const LoadedRegistry& side : pair) {
    for (const auto& [id, bucket] : side.contents.buckets) {
      if (bucket.name.device != device) continue;
      for (const auto& [key, sampled] : bucket.problems) known.try_emplace(key, sampled.problem);
      for (const auto* pins : {&bucket.exact_pins, &bucket.range_pins}) {
        for (const auto& [key, pin] : *pins) {
          const Result<Problem> problem = Problem::Parse(pin.problem);
          if (problem.ok()) known.try_emplace(internal::KeyOf(*problem), *problem);
        }
      }
    }
  }
  std::vector<importer::WorkloadEntry> entries;
  entries.reserve(known.size());
  for (const auto& [key, problem] : known) entries.push_back({problem, problem.ToString()});
  return entries;
}

Status ComparePicks(RegistryPair pair, const std::string& device,
                    std::span<const importer::WorkloadEntry> entries, const Query& query,
                    RegistryDiff* diff) {
  std::optional<Selector> selectors[2];
  for (const int side : {0, 1}) {
    if (!pair[side].contents.devices.contains(device)) continue;
    PLANREG_ASSIGN(selectors[side], SelectorOver({&pair[side], 1}, device));
  }
  for (const importer::WorkloadEntry& entry : entries) {
    PickChange change{device, entry.text};
    std::optional<KernelIdentity> identities[2];
    for (const int side : {0, 1}) {
      Candidate first;
      if (!selectors[side] || !selectors[side]->Select(entry.problem, {&first, 1}, query).ok())
        continue;
      change.kernels[side] = first.kernel;
      change.times_ns[side] = first.time_ns;
      identities[side] = FindIdentity({&pair[side], 1}, device, entry.problem, first.kernel);
    }
    ++diff->problems;
    for (const int side : {0, 1}) {
      if (change.has_times())
        diff->totals_ns[side] += change.times_ns[side] * static_cast<double>(entry.count);
    }
    if (change.kernels[0] == change.kernels[1] && identities[0] == identities[1]) continue;
    ++(change.is_lost() ? diff->lost : change.is_gained() ? diff->gained : diff->changed);
    diff->changes.push_back(std::move(change));
  }
  return {};
}

void CompareKernels(RegistryPair pair, std::string_view device, RegistryDiff* diff) {
  std::map<std::pair<internal::BucketId, std::string>, std::array<std::optional<KernelIdentity>, 2>>
      kernels;
  for (const int side : {0, 1}) {
    for (const auto& [id, bucket] : pair[side].contents.buckets) {
      if (bucket.name.device != device) continue;
      for (const auto& [name, kernel] : bucket.kernels)
        kernels[{id, name}][side] = IdentityOf(bucket, kernel);
    }
  }
  for (const auto& [key, sides] : kernels) {
    if (sides[0] == sides[1]) continue;
    ++(!sides[0]   ? diff->kernels_added
       : !sides[1] ? diff->kernels_removed
                   : diff->kernels_redefined);
  }
}

Result<RegistryDiff> CompareRegistries(RegistryPair pair, DiffOptions* options) {
  std::vector<DeviceInfo> devices = pair[0].registry.devices();
  for (const DeviceInfo& device : pair[1].registry.devices()) {
    if (!pair[0].contents.devices.contains(device.name)) devices.push_back(device);
  }
  if (!options->device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(devices, options->device));
    devices = {device};
  }
  std::vector<importer::WorkloadEntry> entries;
  if (options->problems.is_given()) {
    for (const LoadedRegistry& side : pair) options->problems.AllowOperationsOf(side.registry);
    PLANREG_ASSIGN(entries, options->problems.Read());
  }
  PLANREG_ASSIGN(Query query, options->limits.Read());
  query.model_only = options->model_only;
  RegistryDiff diff;
  for (const DeviceInfo& device : devices) {
    if (!options->problems.is_given()) entries = KnownProblems(pair, device.name);
    const size_t removed_before = diff.kernels_removed + diff.kernels_redefined;
    PLANREG_TRY(ComparePicks(pair, device.name, entries, query, &diff));
    CompareKernels(pair, device.name, &diff);
    if (entries.empty() && diff.kernels_removed + diff.kernels_redefined > removed_before) {
      return internal::Invalid(
          "kernels of '{}' are gone or changed, and it has no sampled problems to show the effect "
          "on; give --workload",
          device.name);
    }
  }
  const auto gravity = [](const PickChange& change) {
    return std::tuple(change.is_lost(), !change.is_gained(), change.loss());
  };
  std::stable_sort(
      diff.changes.begin(), diff.changes.end(),
      [&](const PickChange& a, const PickChange& b) { return gravity(a) > gravity(b); });
  return diff;
}

void PrintDiff(const RegistryDiff& diff) {
  constexpr size_t kShown = 20;
  Table table({">loss", "old pick", ">time", "new pick", ">time", "device", "problem"});
  for (const PickChange& change :
       std::span(diff.changes).first(std::min(kShown, diff.changes.size()))) {
    std::vector<std::string> cells = {change.is_lost()     ? "lost"
                                      : change.is_gained() ? "gained"
                                      : change.has_times()
                                          ? fmt::format("{:+.1f}%", 100 * change.loss())
                                          : "-"};
    for (const int side : {0, 1}) {
      const bool fits = !change.kernels[side].empty();
      cells.insert(cells.end(), {fits ? change.kernels[side] : "-",
                                 fits ? FormatTime(change.times_ns[side]) : "-"});
    }
    cells.insert(cells.end(), {change.device, change.problem});
    table.AddRow(std::move(cells));
  }
  if (!diff.changes.empty()) {
    table.Print();
    if (diff.changes.size() > kShown)
      PrintLine(fmt::format("and {} more; --json has them all", diff.changes.size() - kShown));
    PrintLine();
  }
  PrintLine(fmt::format("kernels: {} added, {} removed, {} redefined", diff.kernels_added,
                        diff.kernels_removed, diff.kernels_redefined));
  PrintLine(fmt::format("picks for {}: {} changed, {} lost, {} gained",
                        CountOf(diff.problems, "problem"), diff.changed, diff.lost, diff.gained));
  PrintLine(fmt::format("predicted loss: {:+.2f}%", 100 * diff.loss()));
}

Json DescribeDiff(const RegistryDiff& diff) {
  Json changes = Json::array();
  for (const PickChange& change : diff.changes) {
    Json object = {{"device", change.device}, {"problem", change.problem}};
    for (const int side : {0, 1}) {
      Json& pick = object[side == 0 ? "old" : "new"];
      if (change.kernels[side].empty()) continue;
      pick = {{"kernel", change.kernels[side]}, {"time_ns", change.times_ns[side]}};
    }
    changes.push_back(std::move(object));
  }
  return {{"problems", diff.problems},
          {"changed", diff.changed},
          {"lost", diff.lost},
          {"gained", diff.gained},
          {"predicted_loss", diff.loss()},
          {"kernels_added", diff.kernels_added},
          {"kernels_removed", diff.kernels_removed},
          {"kernels_redefined", diff.kernels_redefined},
          {"changes", std::move(changes)}};
}

// The sign is required, because 0.02 could mean 2% or 0.02%.
Result<double> ReadMaxLoss(std::string_view text) {
  if (text.empty()) return HUGE_VAL;
  if (text == "0") return 0.0;
  const auto percent =
      text.ends_with('%') ? internal::ToDouble(text.substr(0, text.size() - 1)) : std::nullopt;
  if (percent && *percent >= 0) return *percent / 100;
  return internal::Invalid("--max-loss takes a percentage such as 2%, not {}",
                           internal::Quoted(text));
}

Result<Exit> DiffRegistries(DiffOptions* options) {
  PLANREG_ASSIGN(const double max_loss, ReadMaxLoss(options->max_loss));
  PLANREG_ASSIGN(LoadedRegistry before, LoadedRegistry::Load(options->paths[0]));
  PLANREG_ASSIGN(LoadedRegistry after, LoadedRegistry::Load(options->paths[1]));
  const LoadedRegistry pair[] = {std::move(before), std::move(after)};
  PLANREG_ASSIGN(const RegistryDiff diff, CompareRegistries(pair, options));
  options->as_json ? PrintJson(DescribeDiff(diff)) : PrintDiff(diff);
  const char* failure = diff.lost > 0            ? "coverage was lost"
                        : diff.loss() > max_loss ? "the loss is above --max-loss"
                        : options->fails_on_change && diff.changed > 0 ? "picks have changed"
                                                                       : nullptr;
  if (!failure) return Exit::kDone;
  PrintMessage(fmt::format("failed: {}", failure));
  return Exit::kNegative;
}

}  // namespace

Command DiffCommand() {
  const auto options = std::make_shared<DiffOptions>();
  Command command{"diff",
                  "Show changed picks, predicted loss and lost coverage",
                  "regtool diff old.planreg new.planreg --workload resnet50.txt --max-loss 1%",
                  {{"old", &options->paths[0], "FILE", "The earlier registry", true},
                   {"new", &options->paths[1], "FILE", "The later one", true}},
                  [options] { return DiffRegistries(options.get()); }};
  options->problems.AddTo(&command.options);
  options->limits.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Only this device"},
       {"--model-only", &options->model_only, "", "Pass over pins and measured results"},
       {"--max-loss", &options->max_loss, "PERCENT", "Fail above this predicted loss, such as 1%"},
       {"--fail-on-change", &options->fails_on_change, "", "Fail if any pick has changed"},
       {"--json", &options->as_json, "", "Print one JSON object"}});
  return command;
}

}  // namespace planreg::regtool
