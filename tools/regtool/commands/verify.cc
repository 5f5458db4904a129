#include <memory>
#include <nlohmann/json.hpp>

#include "importer/inspect/verify.h"
#include "lib/base/error.h"
#include "tools/regtool/arguments/api_argument.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct VerifyOptions {
  std::string path;
  ProblemArguments problems;
  LimitArguments limits;
  ApiArgument api;
  std::vector<std::string> overlays;
  std::string device;
  std::string lock;
  bool as_json = false;
};

Result<Exit> VerifyRegistry(VerifyOptions* options) {
  std::vector<std::string> paths = options->overlays;
  paths.push_back(options->path);
  PLANREG_ASSIGN(const auto layers, importer::OpenLayers(paths));
  std::vector<DeviceInfo> devices = importer::DevicesOf(layers);
  std::vector<importer::WorkloadEntry> workload;
  if (options->problems.is_given()) {
    for (const auto& layer : layers) options->problems.AllowOperationsOf(layer.registry);
    PLANREG_ASSIGN(workload, options->problems.Read());
    if (devices.empty()) return internal::Invalid("{} has no devices", options->path);
  }
  if (!options->device.empty()) {
    PLANREG_ASSIGN(const DeviceInfo device,
                   FindStoredDevice(layers.back().devices, options->device));
    devices = {device};
  }
  PLANREG_ASSIGN(const Query query, options->limits.Read());
  // The registry's own checks cover every API.
  const bool picks = options->problems.is_given() || !options->lock.empty();
  PLANREG_ASSIGN(const Api api, options->api.Read(picks ? importer::RegistriesOf(layers)
                                                        : std::vector<Registry>()));
  PLANREG_ASSIGN(
      importer::Verdict verdict,
      internal::At(options->path, importer::Verify(layers, devices, workload, query, api)));
  auto& [faults, plans] = verdict;
  if (!options->lock.empty()) {
    PLANREG_ASSIGN(const auto locked, ReadLockFile(options->lock));
    PLANREG_ASSIGN(const auto broken, importer::CheckLock(layers, locked, query, api));
    faults.insert(faults.end(), broken.begin(), broken.end());
  }
  if (options->as_json) {
    PrintJson({{"ok", faults.empty()}, {"plans_checked", plans}, {"faults", faults}});
  } else {
    for (const std::string& fault : faults) PrintLine(fault);
    PrintLine(fmt::format("{}: {}; {}, {} checked", options->path,
                          faults.empty() ? "ok" : CountOf(faults.size(), "fault"),
                          DescribeContents(layers.back()), CountOf(plans, "plan")));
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
  options->api.AddTo(&command.options);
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
