#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "importer/inspect/lock_file.h"
#include "importer/readers/timings/timing_table.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "lib/problem/variables.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/arguments/table_arguments.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"
#include "tools/regtool/output/timing_warnings.h"

namespace planreg::regtool {
namespace {

using importer::TimingTable;

struct ImportOptions {
  std::vector<std::string> tables;
  TableArguments layout;
  std::string output;
  DeviceInfo device;
  std::optional<int64_t> compute_units;
  bool prune = false;
  bool no_exact = false;
  bool replace = false;
  bool fresh = false;
  bool as_json = false;
};

Result<Writer> WriterOfTable(const TimingTable& table, const ImportOptions& options) {
  const std::string& device = options.device.name;
  Writer writer;
  PLANREG_TRY(writer.AddDevice(options.device));
  for (const ExternalKernel& kernel : table.kernels) PLANREG_TRY(writer.AddKernel(device, kernel));
  for (const TimingTable::Row& row : table.rows) {
    PLANREG_TRY(writer.AddTiming(
        device, table.kernels[row.kernel].name, table.problems[row.problem],
        {.time_ns = row.time_ns, .is_exact = !options.no_exact, .programs = row.programs}));
  }
  for (const TimingTable::Row& row : table.failures) {
    PLANREG_TRY(writer.AddLocalFailure(device, table.kernels[row.kernel].name,
                                       table.problems[row.problem],
                                       "its time in the table is inf"));
  }
  return writer;
}

Status AddToOutput(const Writer& tables, const ImportOptions& options, Writer& whole) {
  const Result<UpdateSummary> update = whole.Update(tables, {.replace = options.replace});
  if (!update.ok()) {
    const Status& status = update.status();
    if (options.replace || status.code() == StatusCode::kLimitExceeded)
      return internal::AdviseFresh(options.output, status);
    return internal::AdviseFresh(
        options.output, {status.code(), status.message() + "; --replace prefers the table"});
  }
  if (update->replaced > 0) PrintMessage("replaced " + CountOf(update->replaced, "older result"));
  if (update->lower_kept > 0) {
    PrintWarning(fmt::format(
        "{} had no effect, since {} has a lower time or a failure, first for {}; --replace prefers "
        "the table",
        CountOf(update->lower_kept, "timing"), options.output, update->first_lower_kept));
  }
  return {};
}

// A misspelt built-in operation ends up here too.
std::set<std::string> ReportCustomOperations(const TimingTable& table, const std::string& path,
                                             bool was_named) {
  std::set<std::string> names;
  for (const Problem& problem : table.problems) {
    if (!internal::IsCustom(problem) || !names.emplace(problem.operation()).second || was_named)
      continue;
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
    const ExternalKernel& kernel = table.kernels[row.kernel];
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

// For the buckets that the tables have added to.
void ReportPicks(const Writer& tables, const Writer& whole) {
  std::set<std::pair<std::string, std::string>> added;
  for (const FitSummary& summary : tables.Summarize())
    added.emplace(summary.device, summary.bucket);
  for (const FitSummary& summary : whole.Summarize()) {
    if (summary.pick_share < 0 || !added.contains({summary.device, summary.bucket})) continue;
    PrintMessage(fmt::format("{}: on {}, first picks reach {} of the best speed, and the worst {}",
                             summary.bucket, CountOf(summary.scored_problems, "held-out problem"),
                             FormatShare(summary.pick_share),
                             FormatShare(summary.worst_pick_share)));
  }
}

// `tables` are those of the options, and have been published.
Status ReportTables(std::span<const TimingTable> tables, const ImportOptions& options) {
  PLANREG_ASSIGN(const Registry registry, Registry::Open(options.output));
  PLANREG_ASSIGN(const Selector selector,
                 Selector::Create(registry, {.device = options.device, .cache_bytes = 0}));
  for (size_t i = 0; i < tables.size(); ++i) {
    const TimingTable& table = tables[i];
    const std::string& path = options.tables[i];
    Json report = {
        {"table", path},
        {"problems", table.problems.size()},
        {"kernels", table.kernels.size()},
        {"timings", table.rows.size()},
        {"failures", table.failures.size()},
        {"zero_times", table.zero_times.count},
        {"negative_times", table.negative_times.count},
        {"non_numeric_times", table.non_numeric_times.count},
        {"unfit_timings", ReportUnfitTimings(table, path, selector)},
        {"custom_operations", ReportCustomOperations(table, path, options.layout.is_given())}};
    if (const auto& choice = table.decimal_choice) {
      report["decimal_mark"] = std::string(1, choice->mark);
      if (choice->deciding_line != 0) report["decimal_mark_line"] = choice->deciding_line;
    }
    if (options.as_json) PrintJson(report);
  }
  return {};
}

Result<Exit> ImportTimings(ImportOptions options) {
  if (options.device.name.empty()) return internal::Invalid("--device needs a name");
  options.device.compute_units = options.compute_units.value_or(0);
  PLANREG_TRY(CheckNotAnInput(options.output, options.tables));
  const Result<importer::RegistryView> stored = importer::RegistryView::Open(options.output);
  Writer writer;
  std::vector<TimingTable> tables;
  for (const std::string& path : options.tables) {
    PLANREG_ASSIGN(TimingTable table,
                   options.layout.Read(path, stored.ok() && !options.fresh ? &*stored : nullptr));
    WarnIfOnlyWinners(table, path);
    PLANREG_ASSIGN(const Writer own, internal::At(path, WriterOfTable(table, options)));
    PLANREG_TRY(internal::At(path, writer.Merge(own)));
    PrintMessage(fmt::format(
        "read {}: {}{} of {} on {}", path, CountOf(table.rows.size(), "timing"),
        table.failures.empty() ? "" : " and " + CountOf(table.failures.size(), "failure"),
        CountOf(table.kernels.size(), "kernel"), CountOf(table.problems.size(), "problem")));
    tables.push_back(std::move(table));
  }
  PLANREG_ASSIGN(Writer whole,
                 internal::OpenOutput(options.output, options.device, options.fresh, SayWaiting));
  WarnOfOutput(options.output, options.device.name, options.fresh);
  PLANREG_TRY(AddToOutput(writer, options, whole));
  whole.Fit({.pruning = options.prune ? Pruning::kOn : Pruning::kAsBefore});
  PLANREG_TRY(whole.Publish(options.output));
  PLANREG_TRY(ReportTables(tables, options));
  ReportPicks(writer, whole);
  PLANREG_TRY(ReportWritten(options.output));
  return Exit::kDone;
}

}  // namespace

Command ImportTimingsCommand() {
  const auto options = std::make_shared<ImportOptions>();
  Command command{
      "import-timings",
      "Fit models to timings that were measured elsewhere",
      "regtool import-timings -o h200.planreg --device 'NVIDIA H200' --compute-units 132 conv.csv",
      {{"tables", &options->tables, "CSV",
        "Columns problem, kernel, time_ns and parameters, or see --keys", true},
       {"-o,--output", &options->output, "FILE", "The registry to create or add to", true},
       {"--device", &options->device.name, "NAME", "The device that the times are from", true},
       {"--compute-units", &options->compute_units, "N",
        "Its multiprocessors or cores; picks are better with it", false, 1},
       {"--vendor", &options->device.vendor, "TEXT", "Its vendor"},
       {"--driver", &options->device.driver, "TEXT", "Its driver, so that a change is noticed"},
       {"--prune", &options->prune, "", "Keep active only the kernels that matter"},
       {"--no-exact", &options->no_exact, "", "Answer even the timed problems from the models"},
       {"--replace", &options->replace, "",
        "Replace older timings of the same kernels and problems"},
       {"--fresh", &options->fresh, "", "Discard what the registry has for this device"},
       {"--json", &options->as_json, "", "Print each table's counts as one JSON object a line"}},
      [options] { return ImportTimings(*options); }};
  options->layout.AddTo(&command.options);
  return command;
}

}  // namespace planreg::regtool
