#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "importer/inspect/diff.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/arguments/api_argument.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::DeviceDiff;
using importer::PickChange;
using importer::RegistryDiff;

struct DiffOptions {
  std::string paths[2];  // Old and new.
  ProblemArguments problems;
  LimitArguments limits;
  ApiArgument api;
  std::string device;
  std::string max_loss;
  std::string max_problem_loss;
  bool model_only = false;
  bool fails_on_change = false;
  bool as_json = false;
};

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
  for (const DeviceDiff& device : diff.devices) {
    const auto& [before, after] = device.drivers;
    if (before != after && !before.empty() && !after.empty())
      PrintLine(fmt::format("driver of {}: {} before, {} now", device.name, before, after));
    if (!device.worst) {
      PrintLine(fmt::format("predicted loss on {}: no problem has a time in both", device.name));
      continue;
    }
    PrintLine(fmt::format("predicted loss on {}: {:+.2f}%", device.name, 100 * device.loss()));
    if (device.worst->loss() <= 0) continue;
    PrintLine(fmt::format("  at worst {:+.2f}%, from {} to {}, for {}", 100 * device.worst->loss(),
                          FormatTime(device.worst->times_ns[0]),
                          FormatTime(device.worst->times_ns[1]), device.worst->problem));
  }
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
  Json devices = Json::array();
  for (const DeviceDiff& device : diff.devices) {
    devices.push_back({{"device", device.name},
                       {"old_driver", device.drivers[0]},
                       {"new_driver", device.drivers[1]},
                       {"problems", device.problems},
                       {"predicted_loss", device.loss()},
                       {"worst_loss", device.worst ? Json(device.worst->loss()) : Json()},
                       {"worst_problem", device.worst ? Json(device.worst->problem) : Json()}});
  }
  return {{"problems", diff.problems},
          {"changed", diff.changed},
          {"lost", diff.lost},
          {"gained", diff.gained},
          {"predicted_loss", diff.loss()},
          {"kernels_added", diff.kernels_added},
          {"kernels_removed", diff.kernels_removed},
          {"kernels_redefined", diff.kernels_redefined},
          {"devices", std::move(devices)},
          {"changes", std::move(changes)}};
}

// The sign is required, because 0.02 could mean 2% or 0.02%.
Result<double> ReadMaxLoss(std::string_view option, std::string_view text) {
  if (text.empty()) return HUGE_VAL;
  if (text == "0") return 0.0;
  const auto percent =
      text.ends_with('%') ? internal::ToDouble(text.substr(0, text.size() - 1)) : std::nullopt;
  if (percent && *percent >= 0) return *percent / 100;
  return internal::Invalid("{} takes a percentage such as 2%, not {}", option,
                           internal::Quoted(text));
}

Result<Exit> DiffRegistries(DiffOptions* options) {
  PLANREG_ASSIGN(const double max_loss, ReadMaxLoss("--max-loss", options->max_loss));
  PLANREG_ASSIGN(const double max_problem_loss,
                 ReadMaxLoss("--max-problem-loss", options->max_problem_loss));
  PLANREG_ASSIGN(const auto pair, importer::OpenLayers(options->paths));
  std::vector<DeviceInfo> devices = importer::DevicesOf(pair);
  if (!options->device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(devices, options->device));
    devices = {device};
  }
  std::vector<importer::WorkloadEntry> workload;
  if (options->problems.is_given()) {
    for (const auto& side : pair) options->problems.AllowOperationsOf(side.registry);
    PLANREG_ASSIGN(workload, options->problems.Read());
  }
  PLANREG_ASSIGN(Query query, options->limits.Read());
  query.model_only = options->model_only;
  PLANREG_ASSIGN(const Api api, options->api.Read(importer::RegistriesOf(pair)));
  PLANREG_ASSIGN(const RegistryDiff diff, importer::Compare(pair, devices, workload, query, api));
  options->as_json ? PrintJson(DescribeDiff(diff)) : PrintDiff(diff);
  std::vector<std::string> failures;
  if (diff.lost > 0) failures.emplace_back("coverage was lost");
  // A gain on one device does nothing for the users of another.
  for (const DeviceDiff& device : diff.devices) {
    if (device.loss() > max_loss)
      failures.push_back(fmt::format("the loss is above --max-loss on {}", device.name));
    if (device.worst && device.worst->loss() > max_problem_loss) {
      failures.push_back(fmt::format("the loss is above --max-problem-loss on {} for {}",
                                     device.name, device.worst->problem));
    }
  }
  if (options->fails_on_change && diff.changed > 0) failures.emplace_back("picks have changed");
  for (const std::string& failure : failures) PrintMessage("failed: " + Printable(failure));
  return failures.empty() ? Exit::kDone : Exit::kNegative;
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
  options->api.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Only this device"},
       {"--model-only", &options->model_only, "", "Pass over pins and measured results"},
       {"--max-loss", &options->max_loss, "PERCENT", "Fail if any device loses more, such as 1%"},
       {"--max-problem-loss", &options->max_problem_loss, "PERCENT",
        "Fail if any one problem loses more"},
       {"--fail-on-change", &options->fails_on_change, "", "Fail if any pick has changed"},
       {"--json", &options->as_json, "", "Print one JSON object"}});
  return command;
}

}  // namespace planreg::regtool
