// Counts the problems of a model or log, and what had to be skipped.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "importer/readers/translation.h"
#include "importer/readers/workload.h"

namespace planreg::importer {

// Reads "1,8,32". An empty text is an error.
Result<std::vector<int64_t>> ParseSizeList(std::string_view text);

// Reads --mb. It is empty if the option was not given.
Result<std::vector<int64_t>> BatchSizesOf(const WorkloadDefaults& defaults);

// Appends the report's lines on what was skipped, the commonest first.
void DescribeSkipped(std::vector<Skipped> skipped, std::vector<std::string>& report);
Status ReportAsError(const std::vector<std::string>& report);

class SkipTally {
 public:
  // Stays valid until Take, which raises counts that are still 0 to 1.
  int64_t* CounterFor(std::string_view name, std::string reason, std::string_view place);
  std::vector<Skipped> Take();

 private:
  std::deque<Skipped> skipped_;
  std::map<std::pair<std::string, std::string>, int64_t*> counters_;  // By name and reason.
  size_t reason_count_ = 0;
};

struct Origin {
  std::string_view operation;  // As the file spells it.
  std::string_view place;
  std::string_view name;  // The layer's, if it has one.
};

class Tally {
 public:
  // Each problem that has a batch is entered once for each of `batches`, if there are any.
  Tally(std::vector<int64_t> batches, bool keeps_unsupported)
      : batches_(std::move(batches)), keeps_unsupported_(keeps_unsupported) {}

  // The counts that one occurrence of the call adds to. They stay valid until Finish, which
  // raises those that are still 0 to 1.
  Result<std::vector<int64_t*>> CountersFor(const Translation& translation, const Origin& origin);

  // The report's first line is `heading` and the number of problems; `notes` come last. Without
  // any problem, the report is the message of an error.
  Result<Workload> Finish(std::string_view heading, const std::vector<std::string>& notes) &&;

 private:
  // A parsed problem is far larger than its text.
  struct Entry {
    std::string text;
    std::string name;
    std::string place;
    int64_t count = 0;
  };

  Result<int64_t*> CounterFor(const ProblemText& text, int64_t batch, const Origin& origin);
  int64_t* SkipCounter(std::string reason, const Origin& origin) {
    return skipped_.CounterFor(origin.operation, std::move(reason), origin.place);
  }

  std::vector<int64_t> batches_;
  bool keeps_unsupported_;
  std::deque<Entry> entries_;
  std::unordered_map<std::string_view, int64_t*> counters_;  // By the entries' own texts.
  SkipTally skipped_;
};

}  // namespace planreg::importer
