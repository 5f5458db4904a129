#include <fmt/format.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "importer/backends/backends.h"
#include "importer/tuner/device/devices.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/store/format.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/arguments/selection_arguments.h"
#include "tools/regtool/output/plan_output.h"

namespace planreg::regtool {
namespace {

struct QueryOptions {
  SelectionArguments selection;
  ProblemArguments problems;
  std::string device;
  std::optional<int64_t> top = 1;
  std::string miss_log;
  bool explains = false;
  bool shows_steps = false;
  bool as_json = false;
};

// Only the words that mean "this machine's" make it look for OpenCL devices.
Result<DeviceInfo> DeviceToAskFor(const QueryOptions& options) {
  const std::vector<std::string> names = options.selection.DeviceNames();
  const std::string& choice = options.device;
  if (names.size() == 1 && (choice.empty() || choice == "auto")) return DeviceInfo{names[0]};
  if (choice.empty()) {
    return internal::Invalid("choose a device with --device; there are: {}",
                             fmt::join(names, ", "));
  }
  if (choice == "gpu" || choice == "cpu") {
    std::vector<DeviceInfo> of_kind;
    for (const DeviceInfo& device : options.selection.layers().back().devices()) {
      if (device.is_gpu == (choice == "gpu")) of_kind.push_back(device);
    }
    if (of_kind.size() == 1) return of_kind[0];
  }
  if (choice == "auto" || choice == "gpu" || choice == "cpu") {
    PLANREG_ASSIGN(const importer::Device device,
                   importer::ChooseDevice(importer::Backends()[0], choice));
    return device.info;
  }
  const Result<size_t> match = importer::MatchDeviceName(names, choice);
  if (match.status().code() == StatusCode::kUnknownDevice) return DeviceInfo{choice};
  if (!match.ok()) return match.status();
  return DeviceInfo{names[*match]};
}

class Answerer {
 public:
  Answerer(const QueryOptions& options, const Selector& selector)
      : options_(options),
        selector_(selector),
        candidates_(std::min<size_t>(
            *options.top, options.selection.layers().size() * internal::kMaxDescriptorsInBucket)) {}

  // Whether anything fits.
  Result<bool> Answer(const importer::WorkloadEntry& entry) {
    const Query& query = options_.selection.query();
    selection_ = selector_.Select(entry.problem, candidates_, query);
    explanation_ = options_.explains || !selection_.ok() || selection_.ignored.any()
                       ? selector_.Explain(entry.problem, query)
                       : Explanation();
    if (selection_.ignored.any()) {
      PrintWarning(fmt::format("{}: {}", entry.text, fmt::join(explanation_.notes, "; ")));
    }
    for (const Ban& ban : options_.selection.query().bans)
      WarnOfNormalisedSizes(entry.problem, ban.where);
    PLANREG_TRY(options_.as_json ? PrintAsJson(entry) : PrintAsText(entry));
    return selection_.ok();
  }

 private:
  std::span<const Candidate> found() const {
    return std::span(candidates_).first(selection_.count);
  }

  Status PrintAsJson(const importer::WorkloadEntry& entry) {
    Json list = Json::array();
    for (const Candidate& candidate : found()) {
      list.push_back({{"kernel", candidate.kernel},
                      {"time_ns", candidate.time_ns},
                      {"source", ToString(candidate.source)},
                      {"workspace_bytes", candidate.workspace_bytes}});
      if (!options_.shows_steps) continue;
      PLANREG_TRY(selector_.Resolve(entry.problem, candidate, &plan_));
      list.back()["plan"] = PlanToJson(plan_);
    }
    Json object = {{"problem", entry.text}, {"candidates", list}};
    if (!selection_.ok()) object["reason"] = explanation_.reason;
    AddCaveats(selector_, selection_.ignored, &object);
    if (options_.explains) object["explanation"] = ExplanationToJson(explanation_);
    PrintJson(object);
    return {};
  }

  Status PrintAsText(const importer::WorkloadEntry& entry) {
    if (!std::exchange(is_first_, false)) PrintLine();
    PrintLine(entry.text);
    Table table({">#", ">time", "source", ">workspace", "kernel"});
    for (const Candidate& candidate : found()) {
      table.AddRow({std::to_string(&candidate - candidates_.data() + 1),
                    FormatTime(candidate.time_ns), std::string(ToString(candidate.source)),
                    FormatBytes(static_cast<double>(candidate.workspace_bytes)),
                    std::string(candidate.kernel)});
    }
    selection_.ok() ? table.Print("  ") : PrintLine("  nothing fits: " + explanation_.reason);
    for (const Candidate& candidate : options_.shows_steps ? found() : found().first(0)) {
      PLANREG_TRY(selector_.Resolve(entry.problem, candidate, &plan_));
      PrintHeading(fmt::format("  {}", candidate.kernel));
      PrintPlan(plan_);
    }
    if (options_.explains) PrintExplanation(explanation_, selection_.count);
    return {};
  }

  const QueryOptions& options_;
  const Selector& selector_;
  std::vector<Candidate> candidates_;
  Selection selection_;
  Explanation explanation_;
  Plan plan_;
  bool is_first_ = true;
};

Result<Exit> AnswerQueries(QueryOptions* options) {
  std::vector<std::string> inputs = options->selection.Paths();
  for (const std::string& path : options->problems.paths()) inputs.push_back(path);
  PLANREG_TRY(CheckSideOutput(options->miss_log, inputs));
  PLANREG_TRY(options->selection.Open());
  for (const Registry& layer : options->selection.layers())
    options->problems.AllowOperationsOf(layer);
  PLANREG_ASSIGN(const auto entries, options->problems.Read());
  PLANREG_ASSIGN(const DeviceInfo device, DeviceToAskFor(*options));
  PLANREG_ASSIGN(const Selector selector,
                 options->selection.CreateSelector(
                     device, options->miss_log.empty() ? 0 : 2 * entries.size()));
  Answerer answerer(*options, selector);
  Exit exit = Exit::kDone;
  for (const importer::WorkloadEntry& entry : entries) {
    PLANREG_ASSIGN(const bool fits, answerer.Answer(entry));
    if (!fits) exit = Exit::kNegative;
  }
  if (!options->miss_log.empty())
    PLANREG_TRY(internal::ReplaceFile(options->miss_log, selector.MissLog()));
  return exit;
}

}  // namespace

Command QueryCommand() {
  const auto options = std::make_shared<QueryOptions>();
  Command command{"query",
                  "Rank a registry's kernels for problems; needs no device",
                  "regtool query my.planreg 'conv --dir=FWD_I mb8ic64ih56oc64kh3ph1' --top 3",
                  {},
                  [options] { return AnswerQueries(options.get()); }};
  options->selection.AddTo(&command.options);
  options->problems.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Words of a name, where the registry has several"},
       {"--top", &options->top, "K", "How many candidates to show", false, 1},
       {"--explain", &options->explains, "", "For each kernel, its cost or why it does not fit"},
       {"--steps", &options->shows_steps, "", "Show each candidate's buffers and steps"},
       {"--miss-log", &options->miss_log, "FILE", "Write the unmeasured problems as a workload"},
       {"--json", &options->as_json, "", "Print one JSON object a line"}});
  return command;
}

}  // namespace planreg::regtool
