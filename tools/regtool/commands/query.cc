#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "importer/backends/backends.h"
#include "importer/inspect/fallback_cause.h"
#include "importer/tuner/device/devices.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/problem/normal.h"
#include "lib/select/miss_log.h"
#include "lib/store/format.h"
#include "tools/regtool/arguments/api_argument.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/arguments/selection_arguments.h"
#include "tools/regtool/output/answer_output.h"

namespace planreg::regtool {
namespace {

struct QueryOptions {
  SelectionArguments selection;
  ProblemArguments problems;
  ApiArgument api;
  std::string device;
  std::optional<int64_t> top = 1;
  std::string miss_log;
  bool advises = false;
  AnswerStyle style;
};

constexpr size_t kMostAdvised = 8;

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
        fallback_causes_(options.selection.layers(), selector),
        printer_(selector, options.style),
        candidates_(std::min<size_t>(
            *options.top, options.selection.layers().size() * internal::kMaxDescriptorsInBucket)) {}

  Status Ask(const importer::WorkloadEntry& entry) {
    const Query& query = options_.selection.query();
    const Selection selection = selector_.Select(entry.problem, candidates_, query);
    Answer answer{entry, selection, std::span(candidates_).first(selection.count)};
    if (options_.style.explains || !selection.ok() || selection.ignored.any())
      answer.explanation = selector_.Explain(entry.problem, query);
    if (selection.ok())
      answer.fallback_cause = fallback_causes_.Find(entry.problem, candidates_[0], query);
    if (!answer.fallback_cause.empty()) {
      PrintWarning(fmt::format("{}: it gets the slow fallback {}: {}", entry.text,
                               candidates_[0].kernel, answer.fallback_cause));
    }
    if (selection.ignored.any())
      PrintWarning(fmt::format("{}: {}", entry.text, fmt::join(answer.explanation.notes, "; ")));
    for (const Ban& ban : query.bans) WarnOfNormalisedSizes(entry.problem, ban.where);
    if (!selection.ok()) exit_ = Exit::kNegative;
    if (!options_.miss_log.empty() &&
        (!selection.ok() || candidates_[0].source >= Source::kModelled)) {
      internal::Miss& miss = misses_[internal::KeyOf(entry.problem)];
      if (miss.count == 0) miss.problem = entry.problem.ToString();
      miss.count += entry.count;
    }
    Candidate worth_timing[kMostAdvised];
    if (options_.advises && selection.ok()) {
      answer.advice = selector_.Advise(entry.problem, worth_timing, query);
      answer.worth_timing = std::span(worth_timing).first(answer.advice->selection.count);
    }
    total_.Add(answer);
    return printer_.Print(answer);
  }

  Result<Exit> AnswerAll() {
    const Result<importer::Workload> workload = options_.problems.ReadWorkload(
        [this](const importer::WorkloadEntry& entry) { return Ask(entry); });
    printer_.Flush();
    PLANREG_TRY(workload.status());
    if (!options_.problems.paths().empty()) {
      // With JSON, standard output has one line for each problem, and no other.
      if (!options_.style.as_json) PrintLine();
      for (const std::string& line : total_.Lines(workload->skipped))
        options_.style.as_json ? PrintMessage(Printable(line)) : PrintLine(line);
    }
    if (options_.miss_log.empty()) return exit_;
    std::vector<internal::Miss> misses;
    misses.reserve(misses_.size());
    for (auto& [key, miss] : misses_) misses.push_back(std::move(miss));
    PLANREG_TRY(
        internal::ReplaceFile(options_.miss_log, internal::MissesAsWorkload(std::move(misses))));
    return exit_;
  }

 private:
  const QueryOptions& options_;
  const Selector& selector_;
  importer::FallbackCauses fallback_causes_;
  AnswerPrinter printer_;
  std::vector<Candidate> candidates_;
  WorkloadTotal total_;
  std::map<internal::Hash128, internal::Miss> misses_;
  Exit exit_ = Exit::kDone;
};

Result<Exit> AnswerQueries(QueryOptions* options) {
  std::vector<std::string> inputs = options->selection.Paths();
  for (const std::string& path : options->problems.InputFiles()) inputs.push_back(path);
  PLANREG_TRY(CheckSideOutput(options->miss_log, inputs));
  PLANREG_TRY(options->selection.Open());
  for (const Registry& layer : options->selection.layers())
    options->problems.AllowOperationsOf(layer);
  PLANREG_ASSIGN(const DeviceInfo device, DeviceToAskFor(*options));
  PLANREG_ASSIGN(const Api api, options->api.Read(options->selection.layers()));
  options->selection.LaunchThrough(api, {});
  PLANREG_ASSIGN(const Selector selector, options->selection.CreateSelector(device));
  AnswerStyle& style = options->style;
  style.as_rows = !options->problems.paths().empty() && options->top == 1 &&
                  !(style.explains || style.shows_steps || options->advises);
  return Answerer(*options, selector).AnswerAll();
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
  options->api.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Words of a name, where the registry has several"},
       {"--top", &options->top, "K", "How many candidates to show", false, 1},
       {"--explain", &options->style.explains, "",
        "For each kernel, its cost or why it does not fit"},
       {"--steps", &options->style.shows_steps, "", "Show each candidate's buffers and steps"},
       {"--advise", &options->advises, "", "Show the kernels that are worth timing on the problem"},
       {"--miss-log", &options->miss_log, "FILE", "Write the unmeasured problems as a workload"},
       {"--json", &options->style.as_json, "", "Print one JSON object a line"}});
  return command;
}

}  // namespace planreg::regtool
