#include <memory>

#include "lib/base/error.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {
namespace {

struct RefitOptions {
  std::string path;
  std::string output;
  bool prune = false;
  bool no_prune = false;
  bool no_residual = false;
};

Result<Exit> Refit(const RefitOptions& options) {
  if (options.prune && options.no_prune)
    return internal::Invalid("give --prune or --no-prune, not both");
  const std::string& output = options.output.empty() ? options.path : options.output;
  PLANREG_ASSIGN(Writer writer, internal::StartReplacement(output, SayWaiting));
  PLANREG_ASSIGN(const Writer input, Writer::Open(options.path));
  PLANREG_TRY(writer.Merge(input));
  writer.Fit({.pruning = options.prune      ? Pruning::kOn
                         : options.no_prune ? Pruning::kOff
                                            : Pruning::kAsBefore,
              .with_residual = !options.no_residual,
              .everything = true});
  PLANREG_TRY(writer.Publish(output));
  PLANREG_TRY(ReportWritten(output));
  return Exit::kDone;
}

}  // namespace

Command RefitCommand() {
  const auto options = std::make_shared<RefitOptions>();
  return {"refit",
          "Fit the models again from the stored samples; needs no device",
          "regtool refit h200.planreg --prune -o pruned.planreg",
          {{"registry", &options->path, "FILE", "The registry", true},
           {"-o,--output", &options->output, "FILE", "Write here, and leave the registry as it is"},
           {"--prune", &options->prune, "", "Keep active only the kernels that matter"},
           {"--no-prune", &options->no_prune, "", "Make every timed kernel active"},
           {"--no-residual", &options->no_residual, "", "Linear models only: quicker, and worse"}},
          [options] { return Refit(*options); }};
}

}  // namespace planreg::regtool
