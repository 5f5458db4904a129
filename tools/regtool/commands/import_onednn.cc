#include <memory>

#include "importer/readers/onednn_plans/plan_registry.h"
#include "lib/base/error.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"
#include "tools/regtool/output/timing_warnings.h"

namespace planreg::regtool {
namespace {

struct OneDnnImportOptions {
  std::string input;
  std::string output;
  std::optional<int64_t> eus;
  std::string generation = "xehpc";
  bool fresh = false;
};

// oneDNN picks from one list, so a device cannot take a second.
Status CheckHoldsNoOtherList(const std::string& path, const std::string& device,
                             const std::string& text) {
  const Result<Registry> registry = Registry::Open(path);
  if (!registry.ok()) return {};
  const Result<std::string> held = importer::ExportPlanRegistry(*registry, device);
  if (!held.ok() || *held == text) return {};
  return internal::Invalid("it holds another plan registry for '{}'", device);
}

Result<Exit> ImportOneDnn(const OneDnnImportOptions& options) {
  constexpr std::string_view kGenerationNames[] = {"XeHPC", "Xe2", "Xe3"};
  PLANREG_TRY(CheckNotAnInput(options.output, {&options.input, 1}));
  PLANREG_ASSIGN(const importer::XeGeneration generation,
                 internal::At("--hw", importer::ParseXeGeneration(options.generation)));
  const DeviceInfo device{
      .name = fmt::format("Intel {}, {} EUs", kGenerationNames[static_cast<int>(generation)],
                          *options.eus),
      .vendor = "Intel",
      .compute_units = static_cast<uint64_t>(*options.eus)};
  Writer writer;
  PLANREG_TRY(writer.AddDevice(device));
  PLANREG_ASSIGN(const importer::PlanImport read,
                 importer::ImportPlanRegistry(options.input, device.name, generation, &writer));
  PrintMessage(fmt::format("read {}: {} for '{}', and {}", options.input,
                           CountOf(read.entries, "descriptor"), device.name,
                           CountOf(read.twins, "Stream-K twin")));
  if (read.foreign_entries > 0) {
    PrintWarning(fmt::format("{} will never fit, being for other hardware than --hw {}",
                             CountOf(read.foreign_entries, "descriptor"), options.generation));
  }
  const std::string& output = options.output;
  PLANREG_ASSIGN(Writer whole, internal::OpenOutput(output, device, options.fresh, SayWaiting));
  WarnOfOutput(output, device.name, options.fresh);
  if (!options.fresh)
    PLANREG_TRY(
        internal::AdviseFresh(output, CheckHoldsNoOtherList(output, device.name, read.text)));
  PLANREG_TRY(internal::AdviseFresh(output, whole.Merge(writer)));
  PLANREG_TRY(whole.Publish(output));
  PLANREG_TRY(ReportWritten(options.output));
  return Exit::kDone;
}

}  // namespace

Command ImportOneDnnCommand() {
  constexpr int64_t kEusInACore = 8;
  const auto options = std::make_shared<OneDnnImportOptions>();
  return {
      "import-onednn",
      "Read the plan registry of oneDNN's Intel GPU convolutions",
      "regtool import-onednn -o max1550.planreg --eus 512 plan_registry.txt",
      {{"file", &options->input, "FILE", "The text, with one entry a line", true},
       {"-o,--output", &options->output, "FILE", "The registry to create or add to", true},
       {"--eus", &options->eus, "N", "The GPU's execution units", true, kEusInACore},
       {"--hw", &options->generation, "NAME", "Its generation: xehpc (the default), xe2 or xe3"},
       {"--fresh", &options->fresh, "", "Discard what the registry has for this device"}},
      [options] { return ImportOneDnn(*options); }};
}

}  // namespace planreg::regtool
