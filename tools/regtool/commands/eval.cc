#include <memory>
#include <nlohmann/json.hpp>

#include "importer/tuner/scoring/device_times.h"
#include "lib/base/error.h"
#include "lib/problem/normal.h"
#include "tools/regtool/arguments/device_arguments.h"
#include "tools/regtool/arguments/problem_arguments.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/arguments/table_arguments.h"
#include "tools/regtool/output/score_output.h"

namespace planreg::regtool {
namespace {

struct EvalOptions {
  std::string registry;
  std::string timings;
  TableArguments layout;
  ProblemArguments problems;
  DeviceArguments device;
  std::optional<int64_t> sample;
  std::string journal;
  std::string saved_timings;
  bool nearest = false;
  bool with_exact = false;
  bool as_json = false;
};

Result<Exit> PrintScores(const EvalOptions& options, const importer::RegistryView& view,
                         const Selector& selector, std::span<const importer::TrueTimes> truths) {
  PLANREG_ASSIGN(
      const importer::Scorecard card,
      importer::ScorePicks({&view, 1}, selector, {.model_only = !options.with_exact}, truths));
  options.as_json ? PrintJson(DescribeScorecard(card)) : PrintScorecard(card);
  return card.overall.unscored == 0 ? Exit::kDone : Exit::kNegative;
}

// The true times are device times, so the host's share of a launch must not sway the picks.
Result<Selector> SelectorToScore(const EvalOptions& options, const Registry& registry,
                                 const DeviceInfo& device) {
  PLANREG_ASSIGN(const importer::Backend* backend, options.device.FindBackend());
  return internal::At(
      options.registry,
      Selector::Create(registry, {.device = device,
                                  .allow_nearest_device = options.nearest,
                                  .price_launches = false,
                                  .api = backend->api,
                                  .compilers = options.timings.empty() ? backend->find_compilers()
                                                                       : Compilers()}));
}

Result<Exit> EvaluateOnTable(const EvalOptions& options, const Registry& registry) {
  const std::string& choice = options.device.choice();
  PLANREG_ASSIGN(const DeviceInfo device,
                 FindStoredDevice(registry.devices(), choice == "auto" ? "" : choice));
  PLANREG_ASSIGN(const Selector selector, SelectorToScore(options, registry, device));
  PLANREG_ASSIGN(const auto view, importer::RegistryView::Of(registry));
  PLANREG_ASSIGN(const importer::TimingTable table, options.layout.Read(options.timings, &view));
  if (table.rows.empty()) return internal::Invalid("{} has only failures", options.timings);
  return PrintScores(options, view, selector, importer::TrueTimesOf(table));
}

// The distinct problems, or a sample of them that depends on nothing but their keys.
Result<std::vector<importer::TrueTimes>> ProblemsToTime(const EvalOptions& options) {
  PLANREG_ASSIGN(const auto entries, options.problems.Read());
  std::map<internal::Hash128, int64_t> counts;
  for (const importer::WorkloadEntry& entry : entries)
    counts[internal::KeyOf(entry.problem)] += entry.count;
  if (options.sample && *options.sample < std::ssize(counts))
    counts.erase(std::next(counts.begin(), *options.sample), counts.end());
  std::vector<importer::TrueTimes> truths;
  for (const importer::WorkloadEntry& entry : entries) {
    if (const auto count = counts.extract(internal::KeyOf(entry.problem)))
      truths.push_back({entry.problem, count.mapped()});
  }
  return truths;
}

Result<Exit> EvaluateOnDevice(const EvalOptions& options, const Registry& registry) {
  PLANREG_ASSIGN(const double budget_seconds, options.device.BudgetSeconds());
  const auto deadline = importer::After(importer::Clock::now(), budget_seconds);
  PLANREG_ASSIGN(std::vector<importer::TrueTimes> truths, ProblemsToTime(options));
  PLANREG_ASSIGN(const importer::Device device, options.device.ChooseForPlans({&registry, 1}));
  PLANREG_ASSIGN(const Selector selector, SelectorToScore(options, registry, device.info));
  std::optional<importer::Journal> journal;
  if (!options.journal.empty()) {
    PLANREG_ASSIGN(journal, importer::Journal::Open(options.journal, false));
  }
  PLANREG_ASSIGN(importer::WorkerOptions worker_options, options.device.MakeWorkerOptions(device));
  importer::WorkerPool workers(std::move(worker_options), std::move(journal));
  ProgressLine line;
  PLANREG_TRY(
      importer::TimeExhaustively({options.registry,
                                  {.model_only = !options.with_exact},
                                  deadline,
                                  [&](const importer::Progress& progress) { line.Show(progress); }},
                                 registry, selector, &workers, truths));
  line.Clear();
  if (importer::Clock::now() >= deadline) {
    const size_t wanted = truths.size();
    std::erase_if(truths, [](const importer::TrueTimes& truth) { return truth.times_ns.empty(); });
    PrintWarning(
        fmt::format("the budget ended after {} of {}; with --journal, a second run goes on",
                    truths.size(), CountOf(wanted, "problem")));
    if (truths.empty()) return Exit::kNegative;
  }
  if (!options.saved_timings.empty())
    PLANREG_TRY(internal::ReplaceFile(options.saved_timings, importer::ToTimingTable(truths)));
  PLANREG_ASSIGN(const auto view, importer::RegistryView::Of(registry));
  return PrintScores(options, view, selector, truths);
}

Result<Exit> EvaluatePicks(EvalOptions* options) {
  if (options->timings.empty() != options->problems.is_given())
    return internal::Invalid("give either problems to time, or --timings CSV");
  if (options->timings.empty() && options->layout.is_given())
    return internal::Invalid("--operation and --keys describe the table of --timings");
  std::vector<std::string> inputs = options->problems.InputFiles();
  inputs.push_back(options->registry);
  PLANREG_TRY(CheckSideOutput(options->journal, inputs));
  PLANREG_TRY(CheckSideOutput(options->saved_timings, inputs));
  PLANREG_ASSIGN(const Registry registry, Registry::Open(options->registry));
  options->problems.AllowOperationsOf(registry);
  return options->timings.empty() ? EvaluateOnDevice(*options, registry)
                                  : EvaluateOnTable(*options, registry);
}

}  // namespace

Command EvalCommand() {
  const auto options = std::make_shared<EvalOptions>();
  Command command{"eval",
                  "Compare a registry's picks with the best of all candidates",
                  "regtool eval my.planreg --workload other_network.txt --sample 20",
                  {{"registry", &options->registry, "FILE", "The registry", true}},
                  [options] { return EvaluatePicks(options.get()); }};
  options->problems.AddTo(&command.options);
  options->device.AddWorkersTo(&command.options);
  options->device.AddBackendTo(&command.options);
  command.options.insert(
      command.options.end(),
      {{"--timings", &options->timings, "CSV", "True times, in place of problems and a device"},
       {"--sample", &options->sample, "N", "Time only this many of the problems", false, 1},
       {"--journal", &options->journal, "FILE", "Keep the times here, to resume from"},
       {"--save-timings", &options->saved_timings, "CSV", "Write the times as a timing table"},
       {"--nearest", &options->nearest, "", "Score the most similar device's models on this one"},
       {"--with-exact", &options->with_exact, "", "Let pins and measured results answer too"},
       {"--json", &options->as_json, "", "Print one JSON object"}});
  options->layout.AddTo(&command.options);
  return command;
}

}  // namespace planreg::regtool
