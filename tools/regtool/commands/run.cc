#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "importer/operations/tensors/npy.h"
#include "importer/tuner/device/checker.h"
#include "importer/tuner/device/timer.h"
#include "lib/store/snapshot.h"
#include "tools/regtool/arguments/device_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/selection_arguments.h"
#include "tools/regtool/output/plan_output.h"

namespace planreg::regtool {
namespace {

struct RunOptions {
  SelectionArguments selection;
  ProblemArguments problems;
  DeviceArguments device;
  bool checks = false;
  std::string save_folder;
  std::optional<int64_t> seed = 1;
  bool shows_steps = false;
  bool as_json = false;
};

struct RunRecord {
  std::optional<Candidate> pick;
  std::string reason;  // Why nothing fits, or what the check found.
  std::optional<bool> is_correct;
  std::optional<importer::Measurement> measurement;
  Ignored ignored;
};

// An output that is also read is saved twice: `dst_before` is what a sum post-op started from.
Status SaveTensors(const std::filesystem::path& folder, const importer::Execution& execution) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return internal::Error(StatusCode::kIoError, "cannot create {}: {}", folder.string(),
                           error.message());
  }
  for (const importer::HostTensor& input : execution.inputs) {
    const bool is_overwritten = FindTensor(execution.outputs, input.name) != nullptr;
    PLANREG_TRY(WriteNpy(folder / (input.name + (is_overwritten ? "_before.npy" : ".npy")), input));
  }
  for (const importer::HostTensor& output : execution.outputs)
    PLANREG_TRY(WriteNpy(folder / (output.name + ".npy"), output));
  return {};
}

class Runner {
 public:
  Runner(const RunOptions& options, const Selector& selector, importer::DeviceQueue* queue,
         importer::Timer timer)
      : options_(options), selector_(selector), checker_(queue), timer_(std::move(timer)) {}

  // Whether the problem ran, and passed its check.
  Result<bool> RunAndPrint(const importer::WorkloadEntry& entry, size_t number) {
    PLANREG_ASSIGN(const RunRecord record, internal::At(entry.text, Run(entry, number)));
    options_.as_json ? PrintAsJson(entry, record) : PrintAsText(entry, record);
    std::fflush(stdout);
    return record.reason.empty();
  }

 private:
  Result<RunRecord> Run(const importer::WorkloadEntry& entry, size_t number) {
    const Problem& problem = entry.problem;
    const Query& query = options_.selection.query();
    for (const Ban& ban : query.bans) WarnOfNormalisedSizes(problem, ban.where);
    Candidate pick;
    const Selection selection = selector_.Select(problem, {&pick, 1}, query);
    if (selection.ignored.any()) {
      PrintWarning(fmt::format("{}: {}", entry.text,
                               fmt::join(selector_.Explain(problem, query).notes, "; ")));
    }
    if (!selection.ok())
      return RunRecord{.reason = selector_.Explain(problem, query).reason,
                       .ignored = selection.ignored};
    PLANREG_TRY(selector_.Resolve(problem, pick, &plan_));
    if (plan_.steps().empty()) {
      return internal::Error(StatusCode::kUnsupported,
                             "cannot launch {}: it is an imported kernel, with no source",
                             pick.kernel);
    }
    RunRecord record{.pick = pick, .ignored = selection.ignored};
    if (options_.checks || !options_.save_folder.empty()) {
      const importer::CheckOptions check{static_cast<uint64_t>(*options_.seed), options_.checks};
      PLANREG_ASSIGN(const auto execution, checker_.Check(selector_, problem, plan_, check));
      if (!options_.save_folder.empty()) {
        PLANREG_TRY(SaveTensors(
            std::filesystem::path(options_.save_folder) / std::to_string(number), execution));
      }
      if (options_.checks || execution.fault) record.is_correct = !execution.fault;
      if (const auto& fault = execution.fault) {
        record.reason = fmt::format("{}: {}", importer::FailureWords(fault->kind), fault->message);
        if (fault->kind != Failure::kWrongResult) return record;
      }
    }
    PLANREG_ASSIGN(record.measurement, timer_.Time(plan_, {.batches = 5,
                                                           .weights = options_.device.weights(),
                                                           .wants_steps = options_.shows_steps}));
    return record;
  }

  void PrintAsJson(const importer::WorkloadEntry& entry, const RunRecord& record) const {
    Json object = {
        {"problem", entry.text}, {"kernel", nullptr}, {"time_ns", nullptr}, {"correct", nullptr}};
    if (record.is_correct) object["correct"] = *record.is_correct;
    if (record.pick) {
      object["kernel"] = record.pick->kernel;
      object["predicted_ns"] = record.pick->time_ns;
      object["source"] = ToString(record.pick->source);
    }
    if (record.measurement) {
      object["time_ns"] = record.measurement->time_ns;
      // A check has made the first call already.
      if (!options_.checks && options_.save_folder.empty())
        object["first_call_ns"] = record.measurement->first_call_ns;
      if (options_.shows_steps) object["plan"] = PlanToJson(plan_, record.measurement->step_ns);
    }
    if (!record.reason.empty()) object["reason"] = record.reason;
    AddCaveats(selector_, record.ignored, &object);
    PrintJson(object);
  }

  void PrintAsText(const importer::WorkloadEntry& entry, const RunRecord& record) const {
    PrintLine(entry.text);
    if (!record.pick) return PrintLine("  nothing fits: " + record.reason);
    PrintLine(fmt::format("  {}", record.pick->kernel));
    if (record.measurement) {
      const double time_ns = record.measurement->time_ns;
      PrintLine(fmt::format("  {} ({}: {}), {:.1f} GFLOP/s{}", FormatTime(time_ns),
                            ToString(record.pick->source), FormatTime(record.pick->time_ns),
                            entry.problem.OperationCount() / time_ns,
                            record.is_correct == true ? ", correct" : ""));
      if (options_.shows_steps) PrintPlan(plan_, record.measurement->step_ns);
    }
    if (!record.reason.empty()) PrintLine("  FAILED: " + record.reason);
  }

  const RunOptions& options_;
  const Selector& selector_;
  importer::Checker checker_;
  importer::Timer timer_;
  Plan plan_;
};

// Said before a device is looked for, since no device would help.
Status CheckHasSources(std::span<const Registry> layers) {
  bool has_kernels = false;
  for (const Registry& layer : layers) {
    for (const internal::Family& family : RegistryAccess::Of(layer).families()) {
      if (!family.record.is_external) return {};
      has_kernels = true;
    }
  }
  if (!has_kernels) return {};
  return {StatusCode::kUnsupported,
          "cannot launch this registry's kernels: they are external, with no source"};
}

Result<Exit> RunProblems(RunOptions* options) {
  PLANREG_TRY(options->selection.Open());
  PLANREG_TRY(CheckHasSources(options->selection.layers()));
  for (const Registry& layer : options->selection.layers())
    options->problems.AllowOperationsOf(layer);
  PLANREG_ASSIGN(const auto entries, options->problems.Read());
  PLANREG_ASSIGN(const importer::Device device,
                 options->device.ChooseForPlans(options->selection.layers()));
  options->selection.LaunchThrough(device.backend->api, device.backend->find_compilers());
  PLANREG_ASSIGN(const Selector selector, options->selection.CreateSelector(device.info));
  PLANREG_ASSIGN(const auto queue,
                 device.backend->open_queue(device, options->device.cache_folder()));
  PLANREG_ASSIGN(importer::Timer timer, importer::Timer::Create(queue.get()));
  Runner runner(*options, selector, queue.get(), std::move(timer));
  Exit exit = Exit::kDone;
  for (size_t i = 0; i < entries.size(); ++i) {
    PLANREG_ASSIGN(const bool passed, runner.RunAndPrint(entries[i], i));
    if (!passed) exit = Exit::kNegative;
  }
  return exit;
}

}  // namespace

Command RunCommand() {
  const auto options = std::make_shared<RunOptions>();
  Command command{"run",
                  "Run and time the chosen plans on seeded random data",
                  "regtool run my.planreg 'conv --dir=FWD_I mb8ic64ih56oc64kh3ph1' --check",
                  {},
                  [options] { return RunProblems(options.get()); }};
  options->selection.AddTo(&command.options);
  options->problems.AddTo(&command.options);
  options->device.AddTo(&command.options);
  options->device.AddBackendTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--check", &options->checks, "", "Compare the results with oneDNN's"},
       {"--save", &options->save_folder, "DIR", "Write each tensor of problem N as DIR/N/NAME.npy"},
       {"--seed", &options->seed, "N", "For the data that is checked or saved"},
       {"--steps", &options->shows_steps, "", "Show the plan, and time each step alone"},
       {"--json", &options->as_json, "", "Print one JSON object a line"}});
  return command;
}

}  // namespace planreg::regtool
