#include "tools/regtool/output/answer_output.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "tools/regtool/arguments/selection_arguments.h"
#include "tools/regtool/output/plan_output.h"

namespace planreg::regtool {
namespace {

Table EmptyRows() {
  return Table({"?name", ">count", ">each", ">total", "source", ">workspace", "kernel", "problem",
                "?parameters", "?payload"});
}

double TotalNs(const Answer& answer) {
  return answer.candidates[0].time_ns * static_cast<double>(answer.entry.count);
}

std::string_view PayloadText(const Configuration& configuration) {
  return {reinterpret_cast<const char*>(configuration.payload().data()),
          configuration.payload().size()};
}

// As in a dump, what is not UTF-8 becomes a list of bytes.
Json TextOrBytes(std::string_view text) {
  Json value = text;
  try {
    value.dump();
  } catch (const Json::type_error&) {
    value = std::vector<uint8_t>(text.begin(), text.end());
  }
  return value;
}

}  // namespace

AnswerPrinter::AnswerPrinter(const Selector& selector, const AnswerStyle& style)
    : selector_(selector), style_(style), rows_(EmptyRows()) {}

Status AnswerPrinter::Print(const Answer& answer) {
  constexpr size_t kRowsInATable = 1000;
  PLANREG_TRY(style_.as_json   ? PrintAsJson(answer)
              : style_.as_rows ? AddRow(answer)
                               : PrintAsBlock(answer));
  if (++answers_ % kRowsInATable == 0) Flush();
  return {};
}

void AnswerPrinter::Flush() {
  if (!rows_.empty()) std::exchange(rows_, EmptyRows()).Print();
}

Json AnswerPrinter::CandidatesToJson(const Problem& problem,
                                     std::span<const Candidate> candidates) const {
  Json list = Json::array();
  for (const Candidate& candidate : candidates) {
    const Configuration configuration = selector_.ConfigurationOf(problem, candidate);
    Json& object = list.emplace_back();
    object["kernel"] = candidate.kernel;
    object["time_ns"] = candidate.time_ns;
    object["source"] = ToString(candidate.source);
    object["workspace_bytes"] = candidate.workspace_bytes;
    object["parameters"] = ConfigurationToJson(configuration);
    if (!configuration.payload().empty())
      object["payload"] = TextOrBytes(PayloadText(configuration));
  }
  return list;
}

Status AnswerPrinter::PrintAsJson(const Answer& answer) {
  const importer::WorkloadEntry& entry = answer.entry;
  Json object = {{"problem", entry.text}, {"count", entry.count}};
  if (!entry.name.empty()) object["name"] = entry.name;
  if (answer.selection.ok()) object["total_ns"] = TotalNs(answer);
  object["candidates"] = CandidatesToJson(entry.problem, answer.candidates);
  for (size_t i = 0; style_.shows_steps && i < answer.candidates.size(); ++i) {
    PLANREG_TRY(selector_.Resolve(entry.problem, answer.candidates[i], &plan_));
    object["candidates"][i]["plan"] = PlanToJson(plan_);
  }
  if (!answer.selection.ok()) object["reason"] = answer.explanation.reason;
  if (answer.advice) {
    object["advice"] = {{"is_sure", answer.advice->is_sure},
                        {"expected_loss", answer.advice->expected_loss},
                        {"worth_timing", CandidatesToJson(entry.problem, answer.worth_timing)}};
  }
  if (!answer.fallback_cause.empty()) object["fallback_cause"] = answer.fallback_cause;
  AddCaveats(selector_, answer.selection.ignored, &object);
  if (style_.explains) object["explanation"] = ExplanationToJson(answer.explanation);
  PrintJson(object);
  return {};
}

// A family's kernel has many parameters, which its name spells out already.
Result<std::array<std::string, 2>> AnswerPrinter::ParametersAndPayload(const Problem& problem,
                                                                       const Candidate& candidate) {
  PLANREG_TRY(selector_.Resolve(problem, candidate, &plan_));
  std::array<std::string, 2> cells;
  if (!plan_.steps().empty() && !style_.explains) return cells;
  const Configuration configuration = selector_.ConfigurationOf(problem, candidate);
  for (const auto [name, value] : configuration)
    cells[0] += fmt::format("{}{}={}", cells[0].empty() ? "" : " ", name, ToString(value));
  if (!configuration.payload().empty()) cells[1] = internal::Quoted(PayloadText(configuration));
  return cells;
}

Status AnswerPrinter::AddRow(const Answer& answer) {
  const importer::WorkloadEntry& entry = answer.entry;
  if (!answer.selection.ok()) {
    rows_.AddCells(entry.name, entry.count, "-", "-", "-", "-", "nothing fits", entry.text);
    PrintWarning(
        Printable(fmt::format("{}: nothing fits: {}", entry.text, answer.explanation.reason)));
    return {};
  }
  const Candidate& pick = answer.candidates[0];
  PLANREG_ASSIGN(const auto given, ParametersAndPayload(entry.problem, pick));
  rows_.AddCells(entry.name, entry.count, FormatTime(pick.time_ns), FormatTime(TotalNs(answer)),
                 ToString(pick.source), FormatBytes(static_cast<double>(pick.workspace_bytes)),
                 pick.kernel, entry.text, given[0], given[1]);
  return {};
}

Status AnswerPrinter::PrintCandidates(const Problem& problem,
                                      std::span<const Candidate> candidates) {
  Table table({">#", ">time", "source", ">workspace", "kernel", "?parameters", "?payload"});
  for (const Candidate& candidate : candidates) {
    PLANREG_ASSIGN(const auto given, ParametersAndPayload(problem, candidate));
    table.AddCells(&candidate - candidates.data() + 1, FormatTime(candidate.time_ns),
                   ToString(candidate.source),
                   FormatBytes(static_cast<double>(candidate.workspace_bytes)), candidate.kernel,
                   given[0], given[1]);
  }
  table.Print("  ");
  return {};
}

Status AnswerPrinter::PrintAdvice(const Answer& answer) {
  if (answer.advice->is_sure) {
    PrintLine("  nothing is worth timing: the model is sure of its pick");
    return {};
  }
  PrintLine(fmt::format("  worth timing, since the pick is expected to lose {} to the best:",
                        FormatShare(answer.advice->expected_loss)));
  return PrintCandidates(answer.entry.problem, answer.worth_timing);
}

Status AnswerPrinter::PrintAsBlock(const Answer& answer) {
  const importer::WorkloadEntry& entry = answer.entry;
  if (answers_ > 0) PrintLine();
  PrintLine(entry.text);
  if (!entry.name.empty() || entry.count != 1) {
    PrintLine(fmt::format(
        "  {}{}{}{}", entry.name, entry.name.empty() ? "" : ": ", CountOf(entry.count, "call"),
        answer.selection.ok() ? ", " + FormatTime(TotalNs(answer)) + " in all" : ""));
  }
  if (answer.selection.ok()) {
    PLANREG_TRY(PrintCandidates(entry.problem, answer.candidates));
  } else {
    PrintLine("  nothing fits: " + answer.explanation.reason);
  }
  if (answer.advice) PLANREG_TRY(PrintAdvice(answer));
  for (size_t i = 0; style_.shows_steps && i < answer.candidates.size(); ++i) {
    PLANREG_TRY(selector_.Resolve(entry.problem, answer.candidates[i], &plan_));
    PrintHeading(fmt::format("  {}", answer.candidates[i].kernel));
    PrintPlan(plan_);
  }
  if (style_.explains) PrintExplanation(answer.explanation, answer.candidates.size());
  return {};
}

void WorkloadTotal::Add(const Answer& answer) {
  const bool has_time = answer.selection.ok() && std::isfinite(answer.candidates[0].time_ns);
  const auto count_in = [&](Part* part) {
    ++part->problems;
    part->calls += answer.entry.count;
  };
  count_in(has_time ? &timed_ : &untimed_);
  if (!has_time) return;
  by_source_ns_[static_cast<size_t>(answer.candidates[0].source)] += TotalNs(answer);
  if (answer.fallback_cause.empty()) return;
  count_in(&in_fallbacks_);
  fallback_ns_ += TotalNs(answer);
}

std::vector<std::string> WorkloadTotal::Lines(std::span<const importer::Skipped> skipped) const {
  const auto describe = [](const Part& part) {
    return fmt::format("{} of {}", CountOf(part.calls, "call"), CountOf(part.problems, "problem"));
  };
  const double total_ns = std::accumulate(by_source_ns_.begin(), by_source_ns_.end(), 0.0);
  std::vector<std::string> lines = {
      fmt::format("total: {} for {}", FormatTime(total_ns), describe(timed_))};
  for (size_t source = 0; source < by_source_ns_.size(); ++source) {
    if (by_source_ns_[source] == 0) continue;
    lines[0] += fmt::format(", {} {}", FormatShare(by_source_ns_[source] / total_ns),
                            ToString(static_cast<Source>(source)));
  }
  if (in_fallbacks_.problems > 0) {
    lines.push_back(fmt::format("in slow fallbacks: {} of the total, for {}",
                                FormatShare(fallback_ns_ / total_ns), describe(in_fallbacks_)));
  }
  if (untimed_.problems > 0)
    lines.push_back(
        fmt::format("not in the total: {} with no timed kernel that fits", describe(untimed_)));
  size_t light = 0;
  for (const importer::Skipped& skip : skipped) {
    if (skip.reason.empty()) {
      light += skip.count;
    } else {
      lines.push_back(fmt::format("not in the total: {} of {}: {}", CountOf(skip.count, "call"),
                                  skip.name, skip.reason));
    }
  }
  if (light > 0) lines.push_back("not in the total: " + CountOf(light, "light operation"));
  return lines;
}

}  // namespace planreg::regtool
