#include "tools/regtool/output/score_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace planreg::regtool {
namespace {

using importer::Score;
using importer::Scorecard;
using importer::ScoredPick;
using importer::Shares;

void AddScoreRows(const Score& score, Table* table) {
  const auto add = [&](std::vector<std::string> cells, const std::optional<Shares>& shares) {
    if (shares) {
      for (const double share : {shares->geometric_mean, shares->tenth_percentile, shares->worst,
                                 shares->time_weighted_loss}) {
        cells.push_back(FormatShare(share));
      }
    }
    cells.resize(9, "-");
    table->AddRow(std::move(cells));
  };
  add({score.name, std::to_string(score.problems), std::to_string(score.seen),
       std::to_string(score.untimed_picks + score.unscored), "registry"},
      score.picks);
  add({"", "", "", "", "one fixed order"}, score.fixed_order);
  add({"", "", "", "", "nearest timed shape"}, score.nearest_shape);
  add({"", "", "", "", "oneDNN's formula"}, score.onednn_formula);
}

void PrintWorstPicks(std::vector<ScoredPick> picks) {
  constexpr size_t kShown = 5;
  std::erase_if(picks, [](const ScoredPick& pick) { return pick.share() >= 1; });
  std::stable_sort(picks.begin(), picks.end(),
                   [](const ScoredPick& a, const ScoredPick& b) { return a.share() < b.share(); });
  picks.resize(std::min(picks.size(), kShown));
  Table table({">share", "picked", "best", ">best time", "problem"});
  for (const ScoredPick& pick : picks) {
    const bool is_scored = !pick.kernel.empty();
    const bool has_best = !pick.best_kernel.empty();
    table.AddRow({is_scored ? FormatShare(pick.share()) : "-", is_scored ? pick.kernel : "-",
                  has_best ? pick.best_kernel : "-", has_best ? FormatTime(pick.best_time_ns) : "-",
                  pick.problem});
  }
  table.PrintUnder("Worst picks");
}

Json DescribeShares(const std::optional<Shares>& shares) {
  if (!shares) return nullptr;
  return {{"geometric_mean", shares->geometric_mean},
          {"tenth_percentile", shares->tenth_percentile},
          {"worst", shares->worst},
          {"time_weighted_loss", shares->time_weighted_loss}};
}

void AddScoreFields(const Score& score, Json* object) {
  object->update({{"problems", score.problems},
                  {"seen", score.seen},
                  {"untimed_picks", score.untimed_picks},
                  {"failed_picks", score.failed_picks},
                  {"unscored", score.unscored},
                  {"registry", DescribeShares(score.picks)},
                  {"fixed_order", DescribeShares(score.fixed_order)},
                  {"nearest_shape", DescribeShares(score.nearest_shape)},
                  {"onednn_formula", DescribeShares(score.onednn_formula)}});
}

Json DescribeScoredPick(const ScoredPick& pick) {
  Json object = {{"problem", pick.problem}};
  if (!pick.kernel.empty()) object.update({{"kernel", pick.kernel}, {"time_ns", pick.time_ns}});
  if (!pick.untimed_kernel.empty()) object["untimed_kernel"] = pick.untimed_kernel;
  if (!pick.best_kernel.empty()) {
    object.update({{"best_kernel", pick.best_kernel}, {"best_time_ns", pick.best_time_ns}});
  }
  return object;
}

}  // namespace

void PrintScorecard(const Scorecard& card) {
  Table table({"bucket", ">problems", ">seen", ">no true time", "picks by", ">geometric mean",
               ">10th percentile", ">worst", ">time-weighted loss"});
  for (const Score& score : card.buckets) AddScoreRows(score, &table);
  if (card.buckets.size() != 1) AddScoreRows(card.overall, &table);
  PrintLine("Speed of the first pick, as a share of the best kernel's");
  table.Print("  ");

  const auto note = [&](size_t count, std::string_view text) {
    if (count == 0) return;
    PrintHeading(
        fmt::format("{} of {}: {}", count, CountOf(card.overall.problems, "problem"), text));
  };
  note(card.overall.seen, "seen in training, which flatters the figures");
  const auto untimed =
      std::find_if(card.picks.begin(), card.picks.end(),
                   [](const ScoredPick& pick) { return !pick.untimed_kernel.empty(); });
  if (untimed != card.picks.end()) {
    note(card.overall.untimed_picks, fmt::format("the first pick has no true time, so the next "
                                                 "candidate with one was scored; first {} on '{}'",
                                                 untimed->untimed_kernel, untimed->problem));
  }
  note(card.overall.failed_picks, "that first pick fails there, by the table");
  note(card.overall.unscored, "left out, because no kernel that fits has a true time");
  PrintWorstPicks(card.picks);
}

Json DescribeScorecard(const Scorecard& card) {
  Json object = Json::object();
  AddScoreFields(card.overall, &object);
  Json buckets = Json::array();
  for (const Score& score : card.buckets) {
    Json bucket = {{"bucket", score.name}};
    AddScoreFields(score, &bucket);
    buckets.push_back(std::move(bucket));
  }
  Json picks = Json::array();
  for (const ScoredPick& pick : card.picks) picks.push_back(DescribeScoredPick(pick));
  object["buckets"] = std::move(buckets);
  object["picks"] = std::move(picks);
  return object;
}

}  // namespace planreg::regtool
