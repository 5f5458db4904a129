#include <filesystem>
#include <memory>

#include "lib/base/error.h"
#include "lib/problem/variables.h"
#include "lib/store/format.h"
#include "tools/regtool/arguments/limit_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/quantities.h"
#include "tools/regtool/lock_file.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

struct PinOptions {
  std::string path;
  ProblemArguments problems;
  std::string device;
  std::string kernel;
  std::string ranges;
  LimitArguments limits;
  std::string overlay;
  std::string lock;
  std::string new_lock;
  bool removes = false;
};

// What to pin, and why some of it cannot be.
struct PinRequest {
  std::vector<LockedPick> picks;
  std::vector<std::string> faults;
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

Result<PinRequest> RequestOfLock(const PinOptions& options, const LoadedRegistry& base) {
  PinRequest request;
  PLANREG_ASSIGN(request.picks, ReadLockFile(options.lock));
  if (options.removes) return request;
  PLANREG_ASSIGN(request.faults, CheckLock({&base, 1}, request.picks, std::nullopt));
  return request;
}

Result<PinRequest> RequestOfProblems(PinOptions* options, const LoadedRegistry& base) {
  options->problems.AllowOperationsOf(base.registry);
  PLANREG_ASSIGN(const auto entries, options->problems.Read());
  PLANREG_ASSIGN(const DeviceInfo device,
                 FindStoredDevice(base.registry.devices(), options->device));
  PLANREG_ASSIGN(const Selector selector, SelectorOver({&base, 1}, device.name));
  PLANREG_ASSIGN(const Query query, options->limits.Read());
  PinRequest request;
  for (const importer::WorkloadEntry& entry : entries) {
    LockedPick& pick =
        request.picks.emplace_back(LockedPick{device.name, entry.problem, options->kernel});
    if (options->removes) continue;
    if (Candidate first; pick.kernel.empty()) {
      if (!selector.Select(entry.problem, {&first, 1}, query).ok()) {
        request.faults.push_back(fmt::format("{}: nothing fits: {}", entry.text,
                                             selector.Explain(entry.problem, query).reason));
        continue;
      }
      pick.kernel = first.kernel;
    }
    const auto identity = FindIdentity({&base, 1}, device.name, entry.problem, pick.kernel);
    if (!identity) {
      return internal::Error(StatusCode::kNotFound, "{} has no kernel {} for {}", options->path,
                             pick.kernel,
                             internal::Describe(internal::RequirementsOf(entry.problem)));
    }
    pick.identity = *identity;
    const std::string obstacle = FindObstacle(selector, entry.problem, pick.kernel, query);
    if (obstacle.empty()) continue;
    request.faults.push_back(fmt::format("{}: {} {}", entry.text, pick.kernel, obstacle));
  }
  return request;
}

// Leaves one pick for each pin. Over ranges, all problems with the same traits share a pin.
Status DropRepeatedPicks(bool has_ranges, std::vector<LockedPick>* picks) {
  std::map<std::pair<std::string, std::string>, LockedPick> distinct;
  for (const LockedPick& pick : *picks) {
    const std::string key = has_ranges
                                ? internal::Describe(internal::RequirementsOf(pick.problem)) +
                                      internal::TraitsExpression(pick.problem)
                                : std::string(internal::CanonicalBytes(pick.problem));
    LockedPick& kept = distinct.try_emplace({pick.device, key}, pick).first->second;
    if (kept.kernel != pick.kernel) {
      return internal::Invalid("'{}' and '{}' share a pin, which cannot be both {} and {}",
                               kept.problem.ToString(), pick.problem.ToString(), kept.kernel,
                               pick.kernel);
    }
    if (pick.problem.ToString() < kept.problem.ToString()) kept = pick;
  }
  picks->clear();
  for (auto& [key, pick] : distinct) picks->push_back(std::move(pick));
  return {};
}

Status WritePins(const PinOptions& options, const LoadedRegistry& base, const std::string& output,
                 std::span<const LockedPick> picks) {
  std::vector<Range> ranges;
  if (!options.ranges.empty()) {
    PLANREG_ASSIGN(ranges, internal::At("--range", ParseRanges(options.ranges)));
  }
  PLANREG_ASSIGN(Writer writer, internal::OpenOrStart(output));
  for (const LockedPick& pick : picks) {
    if (!options.removes) {
      PLANREG_TRY(internal::At(output, writer.AddDevice(base.contents.devices.at(pick.device))));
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
  const internal::FileDescriptor lock = LockForRewrite(output);
  PLANREG_ASSIGN(const LoadedRegistry base, LoadedRegistry::Load(options->path));
  PLANREG_ASSIGN(PinRequest request, options->lock.empty() ? RequestOfProblems(options, base)
                                                           : RequestOfLock(*options, base));
  for (const std::string& fault : request.faults) PrintMessage(fault);
  if (!request.faults.empty()) {
    PrintMessage("nothing was written");
    return Exit::kNegative;
  }
  PLANREG_TRY(DropRepeatedPicks(!options->ranges.empty(), &request.picks));
  if (options->new_lock.empty()) {
    PLANREG_TRY(WritePins(*options, base, output, request.picks));
    return Exit::kDone;
  }
  // --lock and --write-lock are easily mixed up with -o, and a slip must not cost a file.
  if (!internal::IsMissingOrEmpty(options->new_lock) && !ReadLockFile(options->new_lock).ok())
    return internal::Invalid("will not replace {}: it is not a lock file", options->new_lock);
  PLANREG_TRY(WriteLockFile(options->new_lock, request.picks));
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
