#include <memory>

#include "importer/inspect/merge.h"
#include "lib/base/error.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {
namespace {

struct MergeOptions {
  std::vector<std::string> inputs;
  std::string output;
};

Result<Exit> Merge(const MergeOptions& options) {
  PLANREG_ASSIGN(Writer merged, internal::StartReplacement(options.output, SayWaiting));
  PLANREG_ASSIGN(const Writer inputs, importer::MergeRegistries(options.inputs));
  PLANREG_TRY(merged.Merge(inputs));
  PLANREG_TRY(merged.Publish(options.output));
  PLANREG_TRY(ReportWritten(options.output));
  return Exit::kDone;
}

}  // namespace

Command MergeCommand() {
  const auto options = std::make_shared<MergeOptions>();
  return {"merge",
          "Join shards, devices and older builds, in any order",
          "regtool merge -o all.planreg h100.planreg h200.planreg",
          {{"registries", &options->inputs, "FILE", "The registries to join", true},
           {"-o,--output", &options->output, "FILE", "The result; it may be one of them", true}},
          [options] { return Merge(*options); }};
}

}  // namespace planreg::regtool
