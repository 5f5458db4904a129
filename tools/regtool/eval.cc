#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "importer/evaluate/score.h"
#include "importer/workload/timing_table.h"
#include "lib/base/error.h"
#include "tools/regtool/command.h"
#include "tools/regtool/registry_files.h"
#include "tools/regtool/score_output.h"
#include "tools/regtool/timing_warnings.h"

namespace planreg::regtool {
namespace {

struct EvalOptions {
  std::string registry;
  std::string timings;
  std::string device;
  bool with_exact = false;
  bool as_json = false;
};

// Of repeated timings the lowest counts, as in a registry.
Result<std::vector<importer::TrueTimes>> ReadTrueTimes(const std::string& path) {
  PLANREG_ASSIGN(const importer::TimingTable table, importer::ReadTimingTable(path));
  WarnOfSkippedRows(table);
  std::vector<importer::TrueTimes> truths;
  truths.reserve(table.problems.size());
  for (const Problem& problem : table.problems) truths.push_back({problem});
  for (const importer::TimingTable::Row& row : table.rows) {
    auto& times_ns = truths[row.problem].times_ns;
    double& kept = times_ns.try_emplace(table.kernels[row.kernel].name, row.time_ns).first->second;
    kept = std::min(kept, row.time_ns);
  }
  return truths;
}

Result<Exit> EvaluatePicks(const EvalOptions& options) {
  PLANREG_ASSIGN(const Registry registry, Registry::Open(options.registry));
  PLANREG_ASSIGN(const DeviceInfo device, FindStoredDevice(registry.devices(), options.device));
  // The true times are device times, so the host's share of a launch must not sway the picks.
  PLANREG_ASSIGN(const Selector selector,
                 Selector::Create(registry, {.device = device, .price_launches = false}));
  PLANREG_ASSIGN(const auto truths, ReadTrueTimes(options.timings));
  PLANREG_ASSIGN(
      const importer::Scorecard card,
      importer::ScorePicks({&registry, 1}, selector, {.model_only = !options.with_exact}, truths));
  options.as_json ? PrintJson(DescribeScorecard(card)) : PrintScorecard(card);
  return card.overall.unscored == 0 ? Exit::kDone : Exit::kNegative;
}

}  // namespace

Command EvalCommand() {
  const auto options = std::make_shared<EvalOptions>();
  return {"eval",
          "Compare a registry's picks with the best of all candidates",
          "regtool eval h200.reg --timings held_out.csv",
          {{"registry", &options->registry, "FILE", "The registry", true},
           {"--timings", &options->timings, "CSV", "The true times", true},
           {"--device", &options->device, "NAME", "Needed where the registry has several"},
           {"--with-exact", &options->with_exact, "", "Let pins and measured results answer too"},
           {"--json", &options->as_json, "", "Print one JSON object"}},
          [options] { return EvaluatePicks(*options); }};
}

}  // namespace planreg::regtool
