#include "importer/readers/benchdnn/batch_file.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <span>

#include "importer/readers/benchdnn/batch_lexer.h"
#include "importer/readers/benchdnn/name_pattern.h"
#include "importer/readers/tally.h"
#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/text.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using internal::Error;
using internal::Invalid;
using internal::LowerCase;
using internal::Option;
using internal::Quoted;

constexpr std::string_view kOtherDrivers =
    "binary brgemm concat eltwise gnorm graph help lnorm lrn pool prelu reduction reorder "
    "resampling rnn sdpa self shuffle softmax sum zeropad";

// Like internal::At, for a place that may be empty.
Status AtPlace(std::string_view place, const Status& status) {
  return place.empty() ? status : internal::At(place, status);
}

std::string PlaceInFile(std::string_view path, size_t line) {
  return path.empty() ? std::string() : fmt::format("{}:{}", path, line);
}

bool NamesOperation(std::string_view name, const WorkloadDefaults& defaults) {
  const std::vector<std::string>& custom = defaults.custom_operations;
  return internal::IsBuiltInOperation(name) ||
         std::any_of(custom.begin(), custom.end(),
                     [&](const std::string& own) { return LowerCase(own) == name; });
}

// Whether a line starts with an option, an operation or the descriptor of a built-in one.
bool StartsAsListLine(std::string_view first_word, const WorkloadDefaults& defaults) {
  const std::string word = LowerCase(first_word);
  const auto precedes_digit = [&](std::string_view text) {
    const size_t at = word.find(text);
    return at != std::string::npos && internal::IsDigit(word[at + text.size()]);
  };
  return (word.starts_with("--") && internal::IsLower(word[2])) || NamesOperation(word, defaults) ||
         (precedes_digit("ic") && word.find_first_of("/,=") >= word.find('n')) ||
         (internal::IsDigit(word[0]) && precedes_digit("x") && precedes_digit(":"));
}

struct OptionLists {
  std::string operation;
  std::vector<std::vector<Option>> lists;  // For each option, its values. Never empty.

  // Steps to the next combination, with the last list changing fastest. False after the last one.
  bool Advance(std::vector<size_t>& positions) const {
    for (size_t i = positions.size(); i-- > 0;) {
      if (++positions[i] < lists[i].size()) return true;
      positions[i] = 0;
    }
    return false;
  }
};

struct Batch {
  struct Item {
    std::shared_ptr<const OptionLists> options;
    std::string descriptor;
    uint32_t file = 0;
    uint32_t line = 0;
  };
  std::vector<std::string> files;
  std::deque<Item> items;

  Status Stream(const EntryVisitor& visit) const {
    for (const auto& [options, descriptor, file, line] : items) {
      const std::string place = PlaceInFile(files[file], line);
      std::vector<size_t> positions(options->lists.size());
      std::vector<Option> chosen(positions.size());
      do {
        for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = options->lists[i][positions[i]];
        const auto parsed = internal::ParseProblem(options->operation, chosen, descriptor);
        if (!parsed.ok()) return AtPlace(place, parsed.status());
        PLANREG_TRY(visit({parsed->problem, parsed->ToString(), parsed->name, place, parsed->count,
                           AtPlace(place, parsed->refusal)}));
      } while (options->Advance(positions));
    }
    return {};
  }
};

// What the words so far have set.
struct BatchState {
  std::string operation;
  std::vector<Option> options;  // One for each key. Values are comma lists.
  size_t used_options = 0;      // How many of the first ones a descriptor has followed.
  std::shared_ptr<regex_t> pattern;
  std::shared_ptr<const OptionLists> lists;  // The above with the defaults; null when out of date.

  void Set(Option option) {
    for (size_t i = 0; i < options.size(); ++i) {
      if (options[i].key != option.key) continue;
      options.erase(options.begin() + static_cast<ptrdiff_t>(i));
      if (i < used_options) --used_options;
      break;
    }
    if (!option.value.empty()) options.push_back(std::move(option));
  }
};

class BatchReader {
 public:
  explicit BatchReader(const WorkloadDefaults& defaults) : defaults_(defaults) {}

  Result<Workload> Read(std::string_view text, const std::string& path) && {
    const std::string operation = LowerCase(defaults_.operation);
    if (!IsOperation(operation)) return UnknownOperation(defaults_.operation);
    default_state_.Set({"dir", "dir", defaults_.directions});
    default_state_.Set({"dt", "dt", defaults_.types});
    default_state_.Set({"mb", "mb", defaults_.batches});
    for (const std::string& word : defaults_.options) {
      PLANREG_ASSIGN(Option option, internal::ParseOption(word));
      if (internal::ChangesProblem(option)) default_state_.Set(std::move(option));
    }
    BatchState state = {operation};
    PLANREG_TRY(ReadText(text, path, state));
    Workload workload = {.skipped = skipped_.Take()};
    DescribeSkipped(workload.skipped, workload.report);
    workload.report.insert(workload.report.end(), warnings_.begin(), warnings_.end());
    if (other_lines_ > 0) {
      workload.report.push_back(fmt::format("{}: skipped {} line{} no benchdnn command", path,
                                            other_lines_,
                                            other_lines_ == 1 ? " that holds" : "s that hold"));
    }
    if (batch_->items.empty()) {
      const std::string source = path.empty() ? "the argument " + Quoted(text) : path;
      workload.report.insert(workload.report.begin(), source + " holds no problems");
      return ReportAsError(workload.report);
    }
    workload.stream = [batch = batch_](const EntryVisitor& visit) { return batch->Stream(visit); };
    return workload;
  }

 private:
  bool IsOperation(std::string_view name) const { return NamesOperation(name, defaults_); }

  std::string PlaceOf(const BatchWord& word) const {
    return PlaceInFile(batch_->files[open_files_.back()], word.line);
  }

  Status ReadText(std::string_view text, const std::string& path, BatchState& state) {
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    if (std::find(folders_.begin(), folders_.end(), folder) == folders_.end()) {
      folders_.push_back(folder);
    }
    open_files_.push_back(static_cast<uint32_t>(batch_->files.size()));
    batch_->files.push_back(path);
    // benchdnn's output ends with a summary that repeats the cases which failed.
    const size_t summary = text.find("= Failed cases summary");
    const bool has_repeats = summary != text.npos && text.find("__REPRO:") < summary;
    bool is_in_summary = false;
    BatchLexer lexer(text);
    for (BatchLine line = lexer.Next(); !line.words.empty(); line = lexer.Next()) {
      if (line.is_command) {
        if (!is_in_summary) PLANREG_TRY(ReadCommand(line.words));
      } else if (lexer.has_commands() && !StartsAsListLine(line.words[0].text, defaults_)) {
        ++other_lines_;
        if (line.words[0].text.starts_with("tests:")) is_in_summary = false;
        if (has_repeats && line.words.size() > 1 && line.words[1].text == "Failed")
          is_in_summary = true;
      } else {
        PLANREG_TRY(ReadListLine(line.words, state));
      }
    }
    open_files_.pop_back();
    return {};
  }

  // A command starts from the defaults, and leaves nothing behind.
  Status ReadCommand(std::span<const BatchWord> words) {
    for (const BatchWord& word : words) {
      const std::string& text = word.text;
      if (text.starts_with("--") && internal::HasWord(kOtherDrivers, text.substr(2))) {
        ++*skipped_.CounterFor(text.substr(2), ReasonToSkip(text), PlaceOf(word));
        return {};
      }
    }
    BatchState state = {LowerCase(defaults_.operation)};
    return ReadWords(words, state);
  }

  // A line that starts with an operation neither sees nor changes the state around it.
  Status ReadListLine(std::span<const BatchWord> words, BatchState& state) {
    BatchState own = {LowerCase(words.front().text)};
    if (!IsOperation(own.operation)) return ReadWords(words, state);
    PLANREG_TRY(ReadWords(words.subspan(1), own));
    const std::string last = LowerCase(words.back().text);
    if (words.size() > 1 && (!last.starts_with('-') || last.starts_with("--batch="))) return {};
    return AtPlace(PlaceOf(words.back()),
                   Invalid("expected a descriptor after {}", Quoted(words.back().text)));
  }

  Status ReadWords(std::span<const BatchWord> words, BatchState& state) {
    constexpr size_t kMaxWarnings = 10;
    bool has_descriptor = false;
    for (const BatchWord& word : words) {
      PLANREG_TRY(ReadWord(word, state));
      has_descriptor = has_descriptor || !word.text.starts_with('-');
    }
    if (has_descriptor && state.used_options < state.options.size() &&
        warnings_.size() < kMaxWarnings) {
      const Option& option = state.options[state.used_options];
      const std::string place = PlaceOf(words.back());
      warnings_.push_back(fmt::format(
          "warning: {}{}--{}={} has no effect on the descriptor before it; as in benchdnn, options "
          "come first",
          place, place.empty() ? "" : ": ", option.name, option.value));
    }
    return {};
  }

  Status UnknownOperation(std::string_view word) const {
    std::string known = "conv, deconv, ip, matmul, bnorm";
    for (const std::string& name : defaults_.custom_operations) known += ", " + name;
    return Invalid("unknown operation {}; the known ones are {}{}", Quoted(word), known,
                   defaults_.unknown_operation_advice);
  }

  Status ReadWord(const BatchWord& given, BatchState& state) {
    const std::string& word = given.text;
    const std::string place = PlaceOf(given);
    if (!word.starts_with('-')) return AtPlace(place, AddDescriptor(word, given.line, state));
    const size_t equals = std::min(word.find('='), word.size());
    const std::string name = LowerCase(word.substr(0, equals));
    const std::string value = word.substr(std::min(equals + 1, word.size()));
    if (name != "--batch") return AtPlace(place, ApplyOption(word, name, value, state));
    const Result<std::string> path = FindInclude(value);
    PLANREG_TRY(AtPlace(place, path.status()));
    PLANREG_ASSIGN(const std::string text, ReadTextFile(*path));
    return ReadText(text, *path, state);
  }

  Status ApplyOption(const std::string& word, const std::string& name, const std::string& value,
                     BatchState& state) const {
    state.lists = nullptr;
    if (name == "--reset") {
      state = {state.operation};
    } else if (name == "--match") {
      PLANREG_ASSIGN(state.pattern, CompilePattern(value));
    } else if (name.starts_with("--") && name.size() == word.size() &&
               IsOperation(name.substr(2))) {
      // Each driver has options of its own. Those just before it can only be meant for it.
      if (name.substr(2) == state.operation) return {};
      state.operation = name.substr(2);
      state.options.erase(state.options.begin(),
                          state.options.begin() + static_cast<ptrdiff_t>(state.used_options));
      state.used_options = 0;
    } else if (!name.starts_with("-v") || !internal::ToInteger(name.substr(2))) {
      PLANREG_ASSIGN(Option option, internal::ParseOption(word));
      if (internal::ChangesProblem(option)) state.Set(std::move(option));
    }
    return {};
  }

  Result<std::string> FindInclude(const std::string& name) {
    if (open_files_.size() >= kMaxIncludeDepth || ++include_count_ > kMaxIncludes) {
      return Error(StatusCode::kLimitExceeded,
                   "--batch may nest {} deep, and read {} files in all, at most", kMaxIncludeDepth,
                   kMaxIncludes);
    }
    std::error_code error;
    for (const std::filesystem::path& folder : folders_) {
      const std::filesystem::path path = folder / name;
      if (!std::filesystem::exists(path, error) || std::filesystem::is_directory(path, error)) {
        continue;
      }
      for (const uint32_t file : open_files_) {
        const std::string& open = batch_->files[file];
        if (std::filesystem::equivalent(open, path, error)) {
          return Invalid("--batch makes a cycle: {} is already being read", open);
        }
      }
      return path.string();
    }
    return Error(StatusCode::kNotFound,
                 "cannot find {} in the working folder, or beside any file read so far",
                 Quoted(name));
  }

  // Lines with the same options share their lists, which take more memory than a descriptor.
  std::shared_ptr<const OptionLists> ExpandLists(const BatchState& state) {
    std::string text = state.operation;
    for (const Option& option : state.options) text += '\n' + option.name + '=' + option.value;
    std::shared_ptr<const OptionLists>& known = known_lists_[text];
    if (known) return known;
    BatchState merged;
    for (const Option& option : default_state_.options) {
      if (internal::TakesOption(state.operation, option)) merged.Set(option);
    }
    for (const Option& option : state.options) merged.Set(option);
    auto result = std::make_shared<OptionLists>(OptionLists{state.operation});
    for (const Option& option : merged.options) {
      std::vector<Option>& list = result->lists.emplace_back();
      for (const std::string_view value : internal::SplitAt(option.value, ',')) {
        list.push_back({option.key, option.name, std::string(internal::TrimSpace(value))});
      }
    }
    return known = result;
  }

  Status AddDescriptor(const std::string& word, size_t line, BatchState& state) {
    if (!IsKeyWord(word) && std::none_of(word.begin(), word.end(), internal::IsDigit)) {
      if (!IsOperation(LowerCase(word))) return UnknownOperation(word);
      return Invalid("the operation {} must start a line", word);
    }
    state.used_options = state.options.size();
    if (state.pattern && regexec(state.pattern.get(), word.c_str(), 0, nullptr, 0) != 0) return {};
    if (!state.lists) state.lists = ExpandLists(state);
    size_t combinations = 1;
    for (const std::vector<Option>& list : state.lists->lists) {
      combinations = std::min(combinations * list.size(), kMaxWorkloadProblems + 1);
    }
    problem_count_ += combinations;
    if (problem_count_ > kMaxWorkloadProblems) {
      return Error(StatusCode::kLimitExceeded, "a workload may hold {} problems at most",
                   kMaxWorkloadProblems);
    }
    batch_->items.push_back({state.lists, word, open_files_.back(), static_cast<uint32_t>(line)});
    return {};
  }

  const WorkloadDefaults& defaults_;
  BatchState default_state_;
  std::vector<std::filesystem::path> folders_ = {""};  // Where to look for includes, in order.
  std::vector<uint32_t> open_files_;
  std::map<std::string, std::shared_ptr<const OptionLists>> known_lists_;
  size_t include_count_ = 0;
  size_t problem_count_ = 0;
  size_t other_lines_ = 0;
  SkipTally skipped_;
  std::vector<std::string> warnings_;
  std::shared_ptr<Batch> batch_ = std::make_shared<Batch>();
};

}  // namespace

Result<Workload> OpenBatch(std::string_view text, const std::string& path,
                           const WorkloadDefaults& defaults) {
  return BatchReader(defaults).Read(text, path);
}

bool ResemblesBatch(std::string_view text, const WorkloadDefaults& defaults) {
  BatchLexer lexer(text);
  BatchLine line = lexer.Next();
  if (lexer.has_commands() || line.words.empty()) return true;
  // A name and one descriptor: a problem of an operation that was not announced.
  std::erase_if(line.words, [](const BatchWord& word) { return word.text.starts_with("--"); });
  const auto is_name = [](const BatchWord& word) {
    return LowerCase(word.text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") >=
           word.text.find_first_of("=\"");
  };
  if (line.words.size() <= 2 && std::all_of(line.words.begin(), line.words.end(), is_name) &&
      (line.words.empty() || line.words.back().text.find_first_of("0123456789=") != text.npos)) {
    return true;
  }
  lexer = BatchLexer(text);
  for (line = lexer.Next(); !line.words.empty(); line = lexer.Next()) {
    if (StartsAsListLine(line.words[0].text, defaults)) return true;
  }
  return false;
}

}  // namespace planreg::importer
