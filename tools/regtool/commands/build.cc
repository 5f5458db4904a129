#include "importer/tuner/search/build.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "importer/operations/operation.h"
#include "importer/tuner/device/checker.h"
#include "tools/regtool/arguments/device_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct BuildArguments {
  std::string output;
  ProblemArguments problems;
  DeviceArguments device;
  std::vector<std::string> family_folders;
  std::vector<std::string> kernels;
  std::optional<int64_t> explore;
  std::optional<int64_t> seed = 1;
  bool specializes = false;
  bool models_only = false;
  std::string shard = "1/1";
  bool retunes = false;
  bool calibration_only = false;
  bool starts_afresh = false;
  bool is_dry_run = false;
  bool as_json = false;
};

Result<std::vector<importer::FamilyDefinition>> LoadFamilies(BuildArguments* arguments) {
  PLANREG_ASSIGN(auto families, importer::LoadBuiltInFamilies());
  for (const std::string& folder : arguments->family_folders) {
    PLANREG_ASSIGN(const auto loaded, importer::LoadFamily(folder));
    for (const importer::FamilyDefinition& family : loaded) {
      if (!family.spec.dimensions.empty())
        arguments->problems.AllowOperation(family.spec.operation);
      families.push_back(family);
    }
  }
  return families;
}

// Any valid shape of the operation, to carry the traits of a build that has no workload.
Result<std::string> StandInFor(std::string_view operation,
                               std::span<const importer::FamilyDefinition> families) {
  const std::string_view example = importer::ToolsFor(operation).example;
  if (!example.empty()) return std::string(example);
  for (const importer::FamilyDefinition& family : families) {
    if (family.spec.operation != operation || family.spec.dimensions.empty()) continue;
    PLANREG_ASSIGN(const Problem smallest, family.SmallestProblem());
    return smallest.ToString().substr(operation.size() + 1);
  }
  return internal::Invalid(
      "--op: no family has kernels for '{}'; one of your own needs --family DIR", operation);
}

// With no --op, the user's families say which operations are wanted.
std::vector<std::string> OperationsToCover(const BuildArguments& arguments,
                                           std::span<const importer::FamilyDefinition> families) {
  std::vector<std::string> operations = arguments.problems.Operations();
  if (!operations.empty()) return operations;
  for (const importer::FamilyDefinition& family : families) {
    if (!family.is_built_in) operations.push_back(family.spec.operation);
  }
  if (operations.empty()) operations.emplace_back("conv");
  return operations;
}

Result<std::vector<importer::WeightedProblem>> ProblemsToCover(
    const BuildArguments& arguments, std::span<const importer::FamilyDefinition> families) {
  std::vector<importer::WeightedProblem> problems;
  if (arguments.problems.is_given()) {
    PLANREG_ASSIGN(const auto entries, arguments.problems.Read());
    for (const importer::WorkloadEntry& entry : entries)
      problems.push_back({entry.problem, entry.count, !arguments.models_only});
    return problems;
  }
  for (const std::string& operation : OperationsToCover(arguments, families)) {
    PLANREG_ASSIGN(const std::string descriptor, StandInFor(operation, families));
    importer::WorkloadDefaults defaults = arguments.problems.defaults();
    defaults.operation = operation;
    PLANREG_ASSIGN(const auto entries, importer::ParseProblems(descriptor, defaults));
    for (const importer::WorkloadEntry& entry : entries) {
      PLANREG_TRY(entry.unsupported);
      problems.push_back({entry.problem, 1, false});
    }
  }
  return problems;
}

void PrintReport(const BuildArguments& arguments, const importer::BuildOptions& options,
                 const importer::BuildReport& report) {
  const double seconds = importer::Seconds(importer::Clock::now() - options.start).count();
  if (report.ran_out_of_time)
    PrintMessage("The budget ended before the search did; the same command goes on from here.");
  for (const std::string& family : report.failed_families) {
    PrintMessage(fmt::format(
        "regtool: no kernel of {} works; `regtool dump {} --show failures` lists the rejections",
        family, arguments.output));
  }
  size_t rejected = 0;
  Json rejections = Json::object();
  for (const auto& [failure, count] : report.rejections) {
    rejected += count;
    rejections[std::string(importer::FailureWords(failure))] = count;
  }
  if (arguments.as_json) {
    return PrintJson({{"registry", arguments.output},
                      {"device", options.workers.device.info.name},
                      {"seconds", seconds},
                      {"complete", !report.ran_out_of_time},
                      {"workload_problems", report.workload_problems},
                      {"exact_problems", report.exact_problems},
                      {"samples_measured", report.samples_measured},
                      {"samples_reused", report.samples_reused},
                      {"rejected", rejected},
                      {"rejections", rejections},
                      {"failed_families", report.failed_families}});
  }
  std::error_code ignored;
  const auto bytes = static_cast<double>(std::filesystem::file_size(arguments.output, ignored));
  PrintLine(fmt::format("Wrote {} ({}) in {:.1f} s: {} measured, {} reused.", arguments.output,
                        FormatBytes(bytes), seconds, CountOf(report.samples_measured, "sample"),
                        report.samples_reused));
  if (report.workload_problems > 0) {
    PrintLine(fmt::format("It has measured results for {} of the workload's {}.",
                          report.exact_problems, CountOf(report.workload_problems, "problem")));
  }
}

void PrintEstimate(const importer::BuildEstimate& estimate, bool as_json) {
  const importer::WorkCount& work = estimate.work;
  if (as_json) {
    return PrintJson({{"kernels", work.kernels},
                      {"programs", work.programs},
                      {"samples_to_measure", work.samples},
                      {"samples_reused", estimate.samples_known},
                      {"seconds", std::round(estimate.seconds)}});
  }
  PrintLine(fmt::format("{} in {}; about {} to measure, and {} known.",
                        CountOf(work.kernels, "kernel"), CountOf(work.programs, "program"),
                        CountOf(work.samples, "sample"), estimate.samples_known));
  PrintLine(fmt::format("With no budget, that takes about {:.0f} s.", estimate.seconds));
}

// Shards 0 and N are the same one, so that job arrays may count from either 0 or 1.
Status ReadShard(const std::string& text, importer::BuildOptions* options) {
  int index = -1;
  int count = 0;
  char rest = 0;
  if (std::sscanf(text.c_str(), "%6d/%6d%c", &index, &count, &rest) != 2 || index < 0 ||
      count < 1 || index > count) {
    return internal::Invalid("--shard: '{}' is not of the form I/N, such as 2/4", text);
  }
  options->shard = index % count;
  options->shard_count = count;
  return {};
}

Status CheckBackend(const BuildArguments& arguments) {
  PLANREG_ASSIGN(const importer::Backend* backend, arguments.device.FindBackend());
  if (backend->open_queue) return {};
  if (arguments.family_folders.empty() && arguments.kernels.empty() && !arguments.explore &&
      !arguments.specializes && !arguments.retunes && !arguments.is_dry_run &&
      arguments.shard == "1/1") {
    return {};
  }
  return internal::Invalid(
      "--family, --kernel, --explore, --specialize, --retune, --shard and --dry-run need "
      "--backend opencl or cuda");
}

Result<Exit> Build(BuildArguments* arguments) {
  PLANREG_TRY(CheckBackend(*arguments));
  importer::BuildOptions options{.output = arguments->output,
                                 .specialize = arguments->specializes,
                                 .retune = arguments->retunes,
                                 .calibration_only = arguments->calibration_only,
                                 .start_afresh = arguments->starts_afresh,
                                 .seed = static_cast<uint64_t>(*arguments->seed)};
  if (arguments->explore)
    options.explore = std::min<int64_t>(*arguments->explore, importer::kMaxEnumerated);
  PLANREG_TRY(ReadShard(arguments->shard, &options));
  PLANREG_ASSIGN(options.budget_seconds, arguments->device.BudgetSeconds());
  PLANREG_ASSIGN(options.families, LoadFamilies(arguments));
  PLANREG_ASSIGN(options.problems, ProblemsToCover(*arguments, options.families));
  for (const std::string& text : arguments->kernels) {
    PLANREG_ASSIGN(options.kernels.emplace_back(),
                   internal::At("--kernel", importer::PartialDescriptor::Parse(text)));
  }
  PLANREG_ASSIGN(const importer::Device device, arguments->device.Choose());
  PLANREG_ASSIGN(options.workers, arguments->device.MakeWorkerOptions(device));
  if (arguments->is_dry_run) {
    PLANREG_ASSIGN(const importer::BuildEstimate estimate, importer::EstimateBuild(options));
    PrintEstimate(estimate, arguments->as_json);
    return Exit::kDone;
  }
  options.on_wait = SayWaiting;
  ProgressLine line;
  options.on_progress = [&](const importer::Progress& progress) { line.Show(progress); };
  options.on_warning = [&](const std::string& text) {
    line.Clear();
    PrintWarning(text);
  };
  PLANREG_ASSIGN(const importer::BuildReport report, importer::BuildRegistry(options));
  line.Clear();
  PrintReport(*arguments, options, report);
  return report.failed_families.empty() ? Exit::kDone : Exit::kNegative;
}

}  // namespace

Command BuildCommand() {
  const auto arguments = std::make_shared<BuildArguments>();
  Command command{"build",
                  "Benchmark kernels on a device, and write or extend a registry",
                  "regtool build -o my.planreg --workload layers.txt --dir FWD_I --budget 2m",
                  {{"-o,--output", &arguments->output, "FILE", "The registry", true}},
                  [arguments] { return Build(arguments.get()); }};
  arguments->problems.AdviseOption("--family DIR");
  arguments->problems.AddTo(&command.options);
  arguments->device.AddWorkersTo(&command.options);
  arguments->device.AddBackendTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--family", &arguments->family_folders, "DIR", "A family of your own"},
       {"--kernel", &arguments->kernels, "FAMILY[:KEY=N,...]",
        "Try only this and the fallbacks; keys left open are explored"},
       {"--explore", &arguments->explore, "N", "Descriptors to try beyond each family's presets"},
       {"--specialize", &arguments->specializes, "",
        "Try each workload problem's winner with its sizes compiled in"},
       {"--model-only", &arguments->models_only, "",
        "Take only traits from the workload, and time none of its shapes"},
       {"--calibration-only", &arguments->calibration_only, "",
        "Check kernels that have an analytic model, and time none of them"},
       {"--seed", &arguments->seed, "N", "For the random shapes"},
       {"--shard", &arguments->shard, "I/N", "Do one of N parts of the work; merge joins them"},
       {"--retune", &arguments->retunes, "", "Measure the workload's problems again"},
       {"--dry-run", &arguments->is_dry_run, "", "Only estimate what the build would take"},
       {"--fresh", &arguments->starts_afresh, "",
        "Discard the journal, and what the registry has for this device"},
       {"--json", &arguments->as_json, "", "Print the summary as JSON"}});
  return command;
}

}  // namespace planreg::regtool
