#include "importer/readers/tally.h"

#include <algorithm>
#include <memory>

#include "lib/base/error.h"
#include "lib/problem/text.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// A damaged log can give every line a name or reason of its own. Past these, they are pooled.
constexpr size_t kMaxSkipReasons = 20;
constexpr size_t kMaxSkipKinds = 256;
constexpr size_t kMaxSkippedNameBytes = 64;

Result<internal::ParsedProblem> ParseProblemText(const ProblemText& text, int64_t batch) {
  std::vector<internal::Option> options;
  for (const std::string& word : text.options) {
    PLANREG_ASSIGN(options.emplace_back(), internal::ParseOption(word));
  }
  if (batch != 0) options.push_back({"mb", "mb", std::to_string(batch)});
  return internal::ParseProblem(text.operation, options, text.descriptor);
}

}  // namespace

void DescribeSkipped(std::vector<Skipped> skipped, std::vector<std::string>& report) {
  std::stable_sort(skipped.begin(), skipped.end(),
                   [](const Skipped& a, const Skipped& b) { return a.count > b.count; });
  std::string others;
  for (const auto& [name, reason, place, count] : skipped) {
    if (reason.empty()) {
      others += fmt::format("{}{} {}", others.empty() ? "" : ", ", count, name);
    } else {
      report.push_back(fmt::format("skipped {} {}, first at {}: {}", count, name, place, reason));
    }
  }
  if (!others.empty()) report.push_back("skipped other operations: " + others);
}

Status ReportAsError(const std::vector<std::string>& report) {
  std::string message;
  for (const std::string& line : report) message += (message.empty() ? "" : "\n") + line;
  return {StatusCode::kInvalidArgument, std::move(message)};
}

Result<std::vector<int64_t>> ParseSizeList(std::string_view text) {
  std::vector<int64_t> sizes;
  for (const std::string_view part : internal::SplitAt(text, ',')) {
    const int64_t size = internal::ToInteger(internal::TrimSpace(part)).value_or(-1);
    if (size < 0 || size > INT32_MAX) {
      return internal::Invalid("{} is not a whole number below 2^31", internal::Quoted(part));
    }
    sizes.push_back(size);
  }
  return sizes;
}

Result<std::vector<int64_t>> BatchSizesOf(const WorkloadDefaults& defaults) {
  if (defaults.batches.empty()) return std::vector<int64_t>();
  return internal::At("--mb", ParseSizeList(defaults.batches));
}

Result<std::vector<int64_t*>> Tally::CountersFor(const Translation& translation,
                                                 const Origin& origin) {
  if (!translation.ok()) return std::vector{SkipCounter(translation.status().message(), origin)};
  if (translation->empty()) return std::vector{SkipCounter(ReasonToSkip(origin.operation), origin)};
  std::vector<int64_t*> counters;
  for (const ProblemText& text : *translation) {
    const bool replaces_batch = !batches_.empty() && internal::TakesOption(text.operation, {"mb"});
    for (const int64_t batch : replaces_batch ? batches_ : std::vector<int64_t>{0}) {
      PLANREG_ASSIGN(counters.emplace_back(), CounterFor(text, batch, origin));
    }
  }
  return counters;
}

Result<int64_t*> Tally::CounterFor(const ProblemText& text, int64_t batch, const Origin& origin) {
  const Result<internal::ParsedProblem> parsed = ParseProblemText(text, batch);
  if (!parsed.ok()) return SkipCounter(parsed.status().message(), origin);
  if (!parsed->refusal.ok() && !keeps_unsupported_) {
    return SkipCounter(parsed->refusal.message(), origin);
  }
  std::string canonical = parsed->ToString();
  if (const auto found = counters_.find(canonical); found != counters_.end()) return found->second;
  if (entries_.size() == kMaxWorkloadProblems) {
    return internal::Error(StatusCode::kLimitExceeded,
                           "{}: a workload may hold {} different problems at most", origin.place,
                           kMaxWorkloadProblems);
  }
  entries_.push_back({std::move(canonical), std::string(origin.name), std::string(origin.place)});
  return counters_[entries_.back().text] = &entries_.back().count;
}

int64_t* SkipTally::CounterFor(std::string_view name, std::string reason, std::string_view place) {
  std::pair key(std::string(name.substr(0, kMaxSkippedNameBytes)), std::move(reason));
  if (!counters_.contains(key)) {
    const bool is_one_of_few = key.second == ReasonToSkip(name);
    if (!is_one_of_few && ++reason_count_ > kMaxSkipReasons) key.second = "further causes";
    if (skipped_.size() >= kMaxSkipKinds) key.first = "more";
  }
  int64_t*& counter = counters_[key];
  if (counter == nullptr) {
    skipped_.push_back({key.first, key.second, std::string(place)});
    counter = &skipped_.back().count;
  }
  return counter;
}

std::vector<Skipped> SkipTally::Take() {
  for (Skipped& skipped : skipped_) skipped.count = std::max<int64_t>(skipped.count, 1);
  return {skipped_.begin(), skipped_.end()};
}

Result<Workload> Tally::Finish(std::string_view heading, const std::vector<std::string>& notes) && {
  Workload workload = {.skipped = skipped_.Take()};
  int64_t total = 0;
  for (Entry& entry : entries_) {
    entry.count = std::max<int64_t>(entry.count, 1);
    total += entry.count;
  }
  workload.report = {total == 0 ? fmt::format("{} holds no problems", heading)
                                : fmt::format("{} holds {} problem{}, {} different", heading, total,
                                              total == 1 ? "" : "s", entries_.size())};
  DescribeSkipped(workload.skipped, workload.report);
  workload.report.insert(workload.report.end(), notes.begin(), notes.end());
  if (total == 0) return ReportAsError(workload.report);
  const auto entries = std::make_shared<std::deque<Entry>>(std::move(entries_));
  workload.stream = [entries](const EntryVisitor& visit) {
    for (const auto& [text, name, place, count] : *entries) {
      const Result<internal::ParsedProblem> parsed = internal::ParseProblem(text);
      PLANREG_TRY(internal::At(place, parsed.status()));
      PLANREG_TRY(
          visit({parsed->problem, text, name, place, count, internal::At(place, parsed->refusal)}));
    }
    return Status();
  };
  return workload;
}

}  // namespace planreg::importer
