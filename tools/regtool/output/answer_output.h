// What `regtool query` prints. Each answer leaves as it comes, so memory does not grow with them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "importer/readers/workload.h"
#include "planreg/selector.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

struct Answer {
  const importer::WorkloadEntry& entry;
  Selection selection;
  std::span<const Candidate> candidates;
  Explanation explanation = {};  // Empty unless it was asked for, or something went amiss.
  std::optional<Advice> advice = {};
  std::span<const Candidate> worth_timing = {};
  std::string fallback_cause = {};  // Empty unless a sizeable problem gets a fallback.
};

struct AnswerStyle {
  bool explains = false;
  bool shows_steps = false;
  bool as_json = false;
  bool as_rows = false;  // One line for each answer, with only its pick.
};

class AnswerPrinter {
 public:
  AnswerPrinter(const Selector& selector, const AnswerStyle& style);

  Status Print(const Answer& answer);
  void Flush();

 private:
  Json CandidatesToJson(const Problem& problem, std::span<const Candidate> candidates) const;
  Status PrintAsJson(const Answer& answer);
  Status PrintAsBlock(const Answer& answer);
  Status PrintCandidates(const Problem& problem, std::span<const Candidate> candidates);
  Status PrintAdvice(const Answer& answer);
  Status AddRow(const Answer& answer);
  Result<std::array<std::string, 2>> ParametersAndPayload(const Problem& problem,
                                                          const Candidate& candidate);

  const Selector& selector_;
  AnswerStyle style_;
  Table rows_;
  size_t answers_ = 0;
  Plan plan_;
};

// The time of a whole workload, and what it leaves out.
class WorkloadTotal {
 public:
  void Add(const Answer& answer);
  std::vector<std::string> Lines(std::span<const importer::Skipped> skipped) const;

 private:
  struct Part {
    size_t problems = 0;
    size_t calls = 0;
  };

  Part timed_, untimed_, in_fallbacks_;
  double fallback_ns_ = 0;
  std::array<double, 4> by_source_ns_ = {};
};

}  // namespace planreg::regtool
