#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "importer/workload/timing_table.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output.h"
#include "tools/regtool/registry_files.h"
#include "tools/regtool/timing_warnings.h"

namespace planreg::regtool {
namespace {

using importer::TimingTable;

struct ImportOptions {
  std::vector<std::string> tables;
  std::string output;
  DeviceInfo device;
  std::optional<int64_t> compute_units;
  bool prune = false;
  bool no_exact = false;
  bool fresh = false;
  bool as_json = false;
};

Result<bool> ReadYesOrNo(std::string_view column, std::string_view text) {
  const std::string word = internal::LowerCase(text);
  if (internal::HasWord("1 true yes", word)) return true;
  if (internal::HasWord("0 false no", word)) return false;
  return internal::Invalid("{} is {}, and must be yes or no", column, internal::Quoted(text));
}

// Returns whether the column is one of those that say something other than a parameter.
Result<bool> ReadProperty(std::string_view column, std::string_view text, ExternalKernel* kernel) {
  if (column == "workspace_bytes") {
    kernel->workspace_bytes = text;
  } else if (column == "deterministic") {
    PLANREG_ASSIGN(kernel->deterministic, ReadYesOrNo(column, text));
  } else if (column == "any_traits") {
    PLANREG_ASSIGN(kernel->any_traits, ReadYesOrNo(column, text));
  } else {
    return false;
  }
  return true;
}

Result<ExternalKernel> KernelOfRows(const TimingTable& table, const TimingTable::Kernel& given,
                                    std::set<std::string>* text_columns) {
  ExternalKernel kernel{.name = given.name, .payload = given.payload};
  if (!given.reqs.empty()) kernel.reqs = {given.reqs};
  for (size_t i = 0; i < given.parameters.size(); ++i) {
    if (!given.parameters[i]) continue;
    const std::string& column = table.parameter_names[i];
    PLANREG_ASSIGN(const bool is_property,
                   ReadProperty(column, fmt::format("{}", *given.parameters[i]), &kernel));
    if (!is_property) kernel.parameters.emplace_back(column, *given.parameters[i]);
  }
  for (const auto& [column, text] : given.notes) {
    PLANREG_ASSIGN(const bool is_property, ReadProperty(column, text, &kernel));
    if (!is_property) text_columns->insert(column);
  }
  return kernel;
}

Status WarnOfUnusedColumns(const TimingTable& table, const std::string& path,
                           const std::set<std::string>& text_columns) {
  for (const std::string& column : table.ignored_columns) {
    // Passing over one of these would make the registry promise what is not so.
    if (internal::HasWord("workspace_bytes deterministic any_traits", column)) {
      return internal::Invalid("{} must be the same in all rows of a kernel{}", column,
                               column == "workspace_bytes" ? "; it may be an expression" : "");
    }
    PrintWarning(
        fmt::format("{}: ignored {}, which is not one value for each kernel", path, column));
  }
  for (const std::string& column : text_columns) {
    PrintWarning(fmt::format("{}: ignored {}, which is not all numbers", path, column));
  }
  return {};
}

Result<Writer> WriterOfTable(const TimingTable& table, const std::string& path,
                             const ImportOptions& options) {
  const std::string& device = options.device.name;
  Writer writer;
  PLANREG_TRY(writer.AddDevice(options.device));
  std::set<std::string> text_columns;
  for (const TimingTable::Kernel& given : table.kernels) {
    PLANREG_ASSIGN(const ExternalKernel kernel,
                   internal::At("kernel " + given.name, KernelOfRows(table, given, &text_columns)));
    PLANREG_TRY(writer.AddKernel(device, kernel));
  }
  PLANREG_TRY(WarnOfUnusedColumns(table, path, text_columns));
  for (const TimingTable::Row& row : table.rows) {
    PLANREG_TRY(writer.AddTiming(device, table.kernels[row.kernel].name,
                                 table.problems[row.problem],
                                 {.time_ns = row.time_ns, .is_exact = !options.no_exact}));
  }
  return writer;
}

Json DescribeTable(const TimingTable& table, const std::string& path) {
  return {{"table", path},
          {"problems", table.problems.size()},
          {"kernels", table.kernels.size()},
          {"timings", table.rows.size()},
          {"zero_times", table.zero_times.count},
          {"negative_times", table.negative_times.count},
          {"non_numeric_times", table.non_numeric_times.count}};
}

// Adds what the output already holds.
Status TakeInOutput(const ImportOptions& options, Writer* writer) {
  const Result<Writer> previous = OpenOrStart(options.output);
  const Status status =
      previous.ok() ? internal::At(options.output, writer->Merge(*previous)) : previous.status();
  if (status.ok()) return {};
  return internal::Error(status.code(), "{}; --fresh replaces the file", status.message());
}

Result<Exit> ImportTimings(ImportOptions options) {
  if (options.device.name.empty()) return internal::Invalid("--device needs a name");
  options.device.compute_units = options.compute_units.value_or(0);
  PLANREG_TRY(CheckNotAnInput(options.output, options.tables));
  Writer writer;
  std::vector<Json> reports;
  for (const std::string& path : options.tables) {
    PLANREG_ASSIGN(const TimingTable table, importer::ReadTimingTable(path));
    WarnOfSkippedRows(table);
    PLANREG_ASSIGN(const Writer own, internal::At(path, WriterOfTable(table, path, options)));
    PLANREG_TRY(internal::At(path, writer.Merge(own)));
    PrintMessage(fmt::format("read {}: {} of {} on {}", path, CountOf(table.rows.size(), "timing"),
                             CountOf(table.kernels.size(), "kernel"),
                             CountOf(table.problems.size(), "problem")));
    reports.push_back(DescribeTable(table, path));
  }
  const internal::FileDescriptor lock = LockForRewrite(options.output);
  if (!options.fresh) PLANREG_TRY(TakeInOutput(options, &writer));
  writer.Fit({.pruning = options.prune ? Pruning::kOn : Pruning::kAsBefore});
  PLANREG_TRY(writer.Publish(options.output));
  PLANREG_TRY(ReportWritten(options.output));
  for (const Json& report : reports) {
    if (options.as_json) PrintJson(report);
  }
  return Exit::kDone;
}

}  // namespace

Command ImportTimingsCommand() {
  const auto options = std::make_shared<ImportOptions>();
  return {
      "import-timings",
      "Fit models to timings that were measured elsewhere",
      "regtool import-timings -o h200.planreg --device 'NVIDIA H200' --compute-units 132 conv.csv",
      {{"tables", &options->tables, "CSV", "Columns problem, kernel, time_ns and parameters", true},
       {"-o,--output", &options->output, "FILE", "The registry to create or add to", true},
       {"--device", &options->device.name, "NAME", "The device that the times are from", true},
       {"--compute-units", &options->compute_units, "N",
        "Its multiprocessors or cores; picks are better with it", false, 1},
       {"--vendor", &options->device.vendor, "TEXT", "Its vendor"},
       {"--driver", &options->device.driver, "TEXT", "Its driver, so that a change is noticed"},
       {"--prune", &options->prune, "", "Keep active only the kernels that matter"},
       {"--no-exact", &options->no_exact, "", "Answer even the timed problems from the models"},
       {"--fresh", &options->fresh, "", "Replace the registry instead of adding to it"},
       {"--json", &options->as_json, "", "Print each table's counts as one JSON object a line"}},
      [options] { return ImportTimings(*options); }};
}

}  // namespace planreg::regtool
