#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "importer/inspect/lock_file.h"
#include "importer/readers/timings/timing_table.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"
#include "tools/regtool/output/timing_warnings.h"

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

// A misspelt built-in operation ends up here too.
std::set<std::string> ReportCustomOperations(const TimingTable& table, const std::string& path) {
  std::set<std::string> names;
  for (const Problem& problem : table.problems) {
    if (!internal::IsCustom(problem) || !names.emplace(problem.operation()).second) continue;
    PrintWarning(fmt::format("{}: '{}' is not built in, so it is taken as an operation of your own",
                             path, problem.operation()));
  }
  return names;
}

// Either the reqs or the timing is wrong, and only the user can tell which.
size_t ReportUnfitTimings(const TimingTable& table, const std::string& path,
                          const Selector& selector) {
  size_t count = 0;
  std::string first;
  for (const TimingTable::Row& row : table.rows) {
    const TimingTable::Kernel& kernel = table.kernels[row.kernel];
    const Problem& problem = table.problems[row.problem];
    const Query query{.model_only = true, .kernel = kernel.name};
    Candidate pick;
    if (kernel.reqs.empty() || !selector.Select(problem, {&pick, 1}, query).ignored.kernel)
      continue;
    if (count++ > 0) continue;
    first = fmt::format("'{}', where {} {}", problem.ToString(), kernel.name,
                        importer::FindObstacle(selector, problem, kernel.name));
  }
  if (count > 0) {
    PrintWarning(fmt::format("{}: {} whose kernel will not be offered for its problem, first {}",
                             path, CountOf(count, "timing"), first));
  }
  return count;
}

// `tables` are those of the options, and have been published.
Status ReportTables(std::span<const TimingTable> tables, const ImportOptions& options) {
  PLANREG_ASSIGN(const Registry registry, Registry::Open(options.output));
  PLANREG_ASSIGN(const Selector selector,
                 Selector::Create(registry, {.device = options.device, .cache_bytes = 0}));
  for (size_t i = 0; i < tables.size(); ++i) {
    const TimingTable& table = tables[i];
    const std::string& path = options.tables[i];
    const Json report = {{"table", path},
                         {"problems", table.problems.size()},
                         {"kernels", table.kernels.size()},
                         {"timings", table.rows.size()},
                         {"zero_times", table.zero_times.count},
                         {"negative_times", table.negative_times.count},
                         {"non_numeric_times", table.non_numeric_times.count},
                         {"unfit_timings", ReportUnfitTimings(table, path, selector)},
                         {"custom_operations", ReportCustomOperations(table, path)}};
    if (options.as_json) PrintJson(report);
  }
  return {};
}

Result<Exit> ImportTimings(ImportOptions options) {
  if (options.device.name.empty()) return internal::Invalid("--device needs a name");
  options.device.compute_units = options.compute_units.value_or(0);
  PLANREG_TRY(CheckNotAnInput(options.output, options.tables));
  Writer writer;
  std::vector<TimingTable> tables;
  for (const std::string& path : options.tables) {
    PLANREG_ASSIGN(TimingTable table, importer::ReadTimingTable(path));
    WarnOfSkippedRows(table);
    PLANREG_ASSIGN(const Writer own, internal::At(path, WriterOfTable(table, path, options)));
    PLANREG_TRY(internal::At(path, writer.Merge(own)));
    PrintMessage(fmt::format("read {}: {} of {} on {}", path, CountOf(table.rows.size(), "timing"),
                             CountOf(table.kernels.size(), "kernel"),
                             CountOf(table.problems.size(), "problem")));
    tables.push_back(std::move(table));
  }
  PLANREG_ASSIGN(Writer whole,
                 internal::OpenOutput(options.output, options.device, options.fresh, SayWaiting));
  PLANREG_TRY(internal::AdviseFresh(options.output, whole.Merge(writer)));
  whole.Fit({.pruning = options.prune ? Pruning::kOn : Pruning::kAsBefore});
  PLANREG_TRY(whole.Publish(options.output));
  PLANREG_TRY(ReportTables(tables, options));
  PLANREG_TRY(ReportWritten(options.output));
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
       {"--fresh", &options->fresh, "", "Discard what the registry has for this device"},
       {"--json", &options->as_json, "", "Print each table's counts as one JSON object a line"}},
      [options] { return ImportTimings(*options); }};
}

}  // namespace planreg::regtool
