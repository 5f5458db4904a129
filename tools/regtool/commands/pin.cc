#include <memory>

#include "lib/base/error.h"
#include "tools/regtool/arguments/api_argument.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/quantities.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

using importer::LockedPick;
using importer::RegistryView;

struct PinOptions {
  std::string path;
  ProblemArguments problems;
  std::string device;
  std::string kernel;
  std::string ranges;
  LimitArguments limits;
  ApiArgument api;
  std::string overlay;
  std::string lock;
  std::string new_lock;
  bool removes = false;
};

Status CheckPinOptions(const PinOptions& options) {
  const bool chooses = !options.kernel.empty() || options.limits.is_given();
  if (!options.lock.empty() && (options.problems.is_given() || chooses ||
                                !(options.device + options.ranges + options.new_lock).empty())) {
    return internal::Invalid(
        "--lock gives the problems and kernels, and takes only -o or --remove");
  }
  if (!options.new_lock.empty() &&
      (options.removes || !(options.ranges + options.overlay).empty())) {
    return internal::Invalid(
        "--write-lock changes no registry, so it takes no -o, --range or --remove");
  }
  if (options.removes && chooses)
    return internal::Invalid("--remove goes by problem and --range alone");
  return {};
}

Result<importer::PickRequest> RequestOfLock(const PinOptions& options, const RegistryView& base) {
  importer::PickRequest request;
  PLANREG_ASSIGN(request.picks, ReadLockFile(options.lock));
  if (options.removes) return request;
  PLANREG_ASSIGN(request.faults,
                 importer::CheckLock({&base, 1}, request.picks, std::nullopt, Api::kCuda));
  return request;
}

Result<importer::PickRequest> RequestOfProblems(PinOptions* options, const RegistryView& base) {
  options->problems.AllowOperationsOf(base.registry);
  PLANREG_ASSIGN(const auto entries, options->problems.Read());
  PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(base.devices, options->device));
  PLANREG_ASSIGN(Query query, options->limits.Read());
  query.kernel = options->kernel;
  if (!options->removes) {
    // A kernel that is named may be of any API.
    PLANREG_ASSIGN(const Api api, query.kernel.empty() ? options->api.Read({&base.registry, 1})
                                                       : Result<Api>(Api::kCuda));
    return internal::At(options->path,
                        importer::ChoosePicks(base, device.name, entries, query, api));
  }
  importer::PickRequest request;
  for (const auto& entry : entries) request.picks.push_back({device.name, entry.problem});
  return request;
}

Status WritePins(const PinOptions& options, const RegistryView& base, const std::string& output,
                 std::span<const LockedPick> picks) {
  std::vector<Range> ranges;
  if (!options.ranges.empty()) {
    PLANREG_ASSIGN(ranges, internal::At("--range", ParseRanges(options.ranges)));
  }
  PLANREG_ASSIGN(Writer writer, Writer::Edit(output, SayWaiting));
  for (const LockedPick& pick : picks) {
    if (!options.removes) {
      PLANREG_TRY(internal::At(output, writer.AddDevice(*base.FindDevice(pick.device))));
    }
    WarnOfNormalisedSizes(pick.problem, ranges);
    const std::string_view kernel = options.removes ? std::string_view() : pick.kernel;
    PLANREG_TRY(internal::At(output, writer.SetPin(pick.device, kernel, pick.problem, ranges)));
  }
  PLANREG_TRY(writer.Publish(output));
  return ReportWritten(output);
}

Result<Exit> PinKernels(PinOptions* options) {
  PLANREG_TRY(CheckPinOptions(*options));
  const std::string& output = options->overlay.empty() ? options->path : options->overlay;
  PLANREG_ASSIGN(const RegistryView base, RegistryView::Open(options->path));
  PLANREG_ASSIGN(importer::PickRequest request, options->lock.empty()
                                                    ? RequestOfProblems(options, base)
                                                    : RequestOfLock(*options, base));
  for (const std::string& fault : request.faults) PrintMessage(fault);
  if (!request.faults.empty()) {
    PrintMessage("nothing was written");
    return Exit::kNegative;
  }
  PLANREG_TRY(importer::DropRepeatedPicks(!options->ranges.empty(), &request.picks));
  if (options->new_lock.empty()) {
    PLANREG_TRY(WritePins(*options, base, output, request.picks));
    return Exit::kDone;
  }
  // --lock and --write-lock are easily mixed up with -o, and a slip must not cost a file.
  if (!internal::IsMissingOrEmpty(options->new_lock) && !ReadLockFile(options->new_lock).ok())
    return internal::Invalid("will not replace {}: it is not a lock file", options->new_lock);
  PLANREG_TRY(importer::WriteLockFile(options->new_lock, request.picks));
  PrintMessage(
      fmt::format("wrote {}: {}", options->new_lock, CountOf(request.picks.size(), "pick")));
  return Exit::kDone;
}

}  // namespace

Command PinCommand() {
  const auto options = std::make_shared<PinOptions>();
  Command command{"pin",
                  "Fix the first pick for problems, or write and replay a lock file",
                  "regtool pin my.planreg 'matmul 8x4096:4096x4096' --kernel NAME --range m=1..16",
                  {{"registry", &options->path, "FILE", "The registry", true}},
                  [options] { return PinKernels(options.get()); }};
  options->problems.AddTo(&command.options);
  options->limits.AddTo(&command.options);
  options->api.AddTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--device", &options->device, "NAME", "Words of a name, where the registry has several"},
       {"--kernel", &options->kernel, "NAME", "The kernel; without it, the present pick"},
       {"--range", &options->ranges, "RANGES",
        "Pin all problems with these traits in mb=1..8,ic=64.."},
       {"--remove", &options->removes, "", "Remove the pins instead"},
       {"-o,--output", &options->overlay, "FILE", "Change this overlay instead of the registry"},
       {"--write-lock", &options->new_lock, "FILE", "Only record the picks in a lock file"},
       {"--lock", &options->lock, "FILE", "Pin a lock file's picks, or name those that are gone"}});
  return command;
}

}  // namespace planreg::regtool
