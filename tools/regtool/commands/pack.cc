#include "importer/tuner/pack/pack.h"

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "tools/regtool/arguments/device_arguments.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct PackArguments {
  std::string registry;
  std::string output;
  ProblemArguments problems;
  DeviceArguments device;
  LimitArguments limits;
  bool nearest = false;
  bool replayed = false;
  bool as_json = false;
};

void PrintPacked(const PackArguments& arguments, const importer::PackReport& report) {
  std::error_code ignored;
  const uintmax_t bytes = std::filesystem::file_size(arguments.output, ignored);
  if (arguments.as_json) {
    return PrintJson({{"registry", arguments.output},
                      {"bytes", bytes},
                      {"kernels", report.kernels},
                      {"programs", report.binaries}});
  }
  PrintLine(fmt::format("Wrote {} ({}): {}, and {}.", arguments.output,
                        FormatBytes(static_cast<double>(bytes)), CountOf(report.kernels, "kernel"),
                        CountOf(report.binaries, "compiled program")));
}

Result<Exit> Pack(PackArguments* arguments) {
  std::vector<std::string> inputs = arguments->problems.InputFiles();
  inputs.push_back(arguments->registry);
  PLANREG_TRY(CheckNotAnInput(arguments->output, inputs));
  PLANREG_ASSIGN(const Registry registry, Registry::Open(arguments->registry));
  arguments->problems.AllowOperationsOf(registry);
  PLANREG_ASSIGN(const auto entries, arguments->problems.Read());
  std::vector<Problem> problems;
  problems.reserve(entries.size());
  for (const importer::WorkloadEntry& entry : entries) problems.push_back(entry.problem);
  PLANREG_ASSIGN(const Query query, arguments->limits.Read());

  PLANREG_ASSIGN(const importer::Device device, arguments->device.Choose({&registry, 1}));
  if (!device.backend->open_queue) return internal::Invalid("--api: give opencl or cuda");
  PLANREG_ASSIGN(const auto queue,
                 device.backend->open_queue(device, arguments->device.cache_folder()));
  const SelectorOptions options = {.device = device.info,
                                   .allow_nearest_device = arguments->nearest,
                                   .price_launches = !arguments->replayed,
                                   .api = device.backend->api,
                                   .compilers = device.backend->find_compilers()};
  const auto report = importer::PackRegistry(
      {arguments->registry, arguments->output, problems, options, query, SayWaiting}, queue.get());
  if (report.status().code() == StatusCode::kNothingFits) {
    PrintMessage(report.status().message());
    return Exit::kNegative;
  }
  PLANREG_TRY(report.status());
  PrintPacked(*arguments, *report);
  return Exit::kDone;
}

}  // namespace

Command PackCommand() {
  const auto arguments = std::make_shared<PackArguments>();
  Command command{"pack",
                  "Write a registry to deploy, with a workload's kernels compiled",
                  "regtool pack my.planreg -o deploy.planreg --workload model.onnx --api cuda",
                  {{"registry", &arguments->registry, "FILE", "The registry", true},
                   {"-o,--output", &arguments->output, "FILE", "The packed registry", true}},
                  [arguments] { return Pack(arguments.get()); }};
  arguments->problems.AddTo(&command.options);
  arguments->device.AddTo(&command.options);
  arguments->device.AddApiTo(&command.options);
  arguments->limits.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--nearest", &arguments->nearest, "", "Take the most similar device's models"},
       {"--replayed", &arguments->replayed, "", "The engine replays its launches from a graph"},
       {"--json", &arguments->as_json, "", "Print the summary as JSON"}});
  return command;
}

}  // namespace planreg::regtool
