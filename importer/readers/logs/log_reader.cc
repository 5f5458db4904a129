#include "importer/readers/logs/log_reader.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "importer/readers/logs/log_formats.h"
#include "importer/readers/tally.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr size_t kMaxRememberedBytes = size_t{8} << 20;

// Whether a comment starts in this text. "#12" is a step or a rank before a line of a log.
bool StartsComment(std::string_view text) {
  for (size_t at = text.find('#'); at != std::string_view::npos; at = text.find('#', at + 1)) {
    const bool starts_word = at == 0 || text[at - 1] == ' ' || text[at - 1] == '\t';
    if (starts_word && (at + 1 == text.size() || !internal::IsDigit(text[at + 1]))) return true;
  }
  return false;
}

// The count that `uniq -c` puts before a line: right-aligned in seven columns, then a space.
int64_t RepeatsOf(std::string_view line) {
  constexpr size_t kWidth = 7;
  if (line.size() <= kWidth || line[0] != ' ' || line[kWidth] != ' ' ||
      !internal::IsDigit(line[kWidth - 1])) {
    return 1;
  }
  const std::string_view count = internal::TrimSpace(line.substr(0, kWidth));
  return std::max<int64_t>(internal::ToInteger(count).value_or(1), 1);
}

// A script's command may go on in the next line.
bool IsUnfinishedCommand(std::string_view line) {
  return internal::TrimSpace(line).ends_with('\\') && line.size() < kMaxRecordBytes &&
         line.find(kMiopenDriverFormat.name) != std::string_view::npos;
}

class LogCounter {
 public:
  LogCounter(const std::string& path, Tally tally) : path_(path), tally_(std::move(tally)) {}

  bool is_log() const { return !formats_.empty(); }

  Status CountLine(std::string_view line, size_t line_number) {
    const int64_t repeats = RepeatsOf(line);
    bool has_call = false;
    for (const LogFormat* format :
         {&kOneDnnVerboseFormat, &kMiopenDriverFormat, &kTunableOpFormat, &kBlasCommands}) {
      std::string_view rest = line;
      while (const std::optional<LogRecord> record = format->find(rest)) {
        const size_t start = record->text.data() - rest.data();
        if (StartsComment(rest.substr(0, start))) break;
        rest.remove_prefix(start + record->text.size());
        if (!format->name.empty() &&
            std::find(formats_.begin(), formats_.end(), format) == formats_.end()) {
          formats_.push_back(format);
        }
        if (record->operation.empty()) continue;
        has_call = true;
        PLANREG_ASSIGN(const auto* counters, CountersFor(*format, *record, line_number));
        for (int64_t* counter : *counters) *counter += record->is_execution ? repeats : 0;
      }
      if (has_call) return {};
    }
    other_lines_ += internal::TrimSpace(line).empty() ? 0 : 1;
    return {};
  }

  Result<Workload> Finish(const WorkloadDefaults& defaults) && {
    std::string names;
    for (const LogFormat* format : formats_) {
      names += fmt::format("{}{}", names.empty() ? "" : " and ", format->name);
    }
    std::vector<std::string> notes;
    if (other_lines_ > 0) {
      notes.push_back(fmt::format("skipped {} line{} no call", other_lines_,
                                  other_lines_ == 1 ? " that records" : "s that record"));
    }
    if (!defaults.directions.empty() || !defaults.types.empty()) {
      notes.emplace_back("--dir and --dt do not apply: each call has its own");
    }
    return std::move(tally_).Finish(fmt::format("{} ({})", path_, names), notes);
  }

 private:
  // Nearly every record of a long log repeats an earlier one, and is then not parsed again.
  Result<const std::vector<int64_t*>*> CountersFor(const LogFormat& format, const LogRecord& record,
                                                   size_t line_number) {
    if (const auto found = remembered_.find(record.text); found != remembered_.end()) {
      return &found->second;
    }
    const Translation translation =
        record.text.size() > kMaxRecordBytes
            ? internal::Invalid("a record may be {} bytes long at most", kMaxRecordBytes)
            : format.translate(record.text);
    const std::string place = fmt::format("{}:{}", path_, line_number);
    PLANREG_ASSIGN(auto counters, tally_.CountersFor(translation, {record.operation, place}));
    if (remembered_bytes_ > kMaxRememberedBytes) {
      remembered_.clear();
      remembered_texts_.clear();
      remembered_bytes_ = 0;
    }
    remembered_bytes_ += record.text.size();
    return &(remembered_[remembered_texts_.emplace_back(record.text)] = std::move(counters));
  }

  const std::string& path_;
  Tally tally_;
  std::vector<const LogFormat*> formats_;  // Those met so far.
  int64_t other_lines_ = 0;
  std::deque<std::string> remembered_texts_;
  std::unordered_map<std::string_view, std::vector<int64_t*>> remembered_;
  size_t remembered_bytes_ = 0;
};

}  // namespace

Result<std::optional<Workload>> ReadLog(TextReader& lines, const std::string& path,
                                        const WorkloadOptions& options) {
  // If the file proves to be no log, --mb is for its own reader to judge.
  const Result<std::vector<int64_t>> batches = BatchSizesOf(options.defaults);
  LogCounter counter(
      path, Tally(batches.ok() ? *batches : std::vector<int64_t>(), options.keeps_unsupported));
  std::string edited;
  while (std::optional<std::string_view> line = lines.NextLine()) {
    const size_t line_number = lines.line_number();
    while (IsUnfinishedCommand(*line)) {
      edited = std::string(line->substr(0, line->rfind('\\')));
      edited += lines.NextLine().value_or(" ");
      line = edited;
    }
    if (line->find('\x1b') != std::string_view::npos) line = edited = WithoutColours(*line);
    PLANREG_TRY(counter.CountLine(*line, line_number));
    if (!counter.is_log()) continue;
    PLANREG_TRY(batches.status());
    lines.ReadWithoutLimit();
  }
  if (!counter.is_log()) return std::optional<Workload>();
  PLANREG_TRY(lines.status());
  PLANREG_ASSIGN(std::optional<Workload> workload, std::move(counter).Finish(options.defaults));
  return workload;
}

}  // namespace planreg::importer
