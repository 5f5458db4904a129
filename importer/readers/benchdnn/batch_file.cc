#include "importer/readers/benchdnn/batch_file.h"

#include <regex.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "importer/readers/text/text_file.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using internal::Error;
using internal::Invalid;
using internal::LowerCase;
using internal::Option;
using internal::Quoted;

// Like internal::At, for a place that may be empty.
Status AtPlace(std::string_view place, const Status& status) {
  return place.empty() ? status : internal::At(place, status);
}

struct BatchWord {
  std::string text;
  size_t line = 0;
};

// Splits a text into lines of words. A backslash at the end of a word glues it to the next one,
// and so may join lines.
class BatchLexer {
 public:
  explicit BatchLexer(std::string_view text) : rest_(text) {}

  // Empty at the end of the text.
  std::vector<BatchWord> NextLine() {
    std::vector<BatchWord> words;
    bool glues = false;
    while (!rest_.empty() && (words.empty() || glues)) {
      ++line_;
      for (std::string_view word : internal::SplitWords(TakeLine(rest_))) {
        if (word.starts_with('#')) break;
        const bool continues = (glues || word == "\\") && !words.empty();
        glues = word.ends_with('\\');
        if (glues) word.remove_suffix(1);
        if (continues) {
          words.back().text += word;
        } else if (!word.empty()) {
          words.push_back({std::string(word), line_});
        }
      }
    }
    return words;
  }

 private:
  std::string_view rest_;
  size_t line_ = 0;
};

// The engine copies what a repeat applies to, so repeats of repeats multiply. It can recurse
// without end on a back-reference.
bool IsTamePattern(const std::string& pattern) {
  double copies = 1;
  for (size_t i = 1; i < pattern.size(); ++i) {
    const char previous = pattern[i - 1];
    if (previous == '\\' && internal::IsDigit(pattern[i])) return false;
    if (std::strchr(")*+?}", previous) && std::strchr("*+?{", pattern[i])) copies *= 2;
    if (previous == '{' || previous == ',') copies *= std::max(1L, std::atol(&pattern[i]));
  }
  return copies <= 256;
}

// POSIX's engine, because std::regex overflows the stack on long input.
Result<std::shared_ptr<regex_t>> CompilePattern(const std::string& pattern) {
  constexpr size_t kLongest = 1024;
  if (pattern.size() > kLongest) {
    return Error(StatusCode::kLimitExceeded, "--match takes {} characters at most", kLongest);
  }
  if (!IsTamePattern(pattern)) {
    return Error(StatusCode::kLimitExceeded,
                 "--match takes no back-references, and repeats that multiply to 256 at most");
  }
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    char reason[128];
    regerror(error, compiled.get(), reason, sizeof(reason));
    return Invalid("--match={}: {}", Quoted(pattern), std::string_view(reason));
  }
  return std::shared_ptr<regex_t>(compiled.release(), [](regex_t* regex) {
    regfree(regex);
    delete regex;
  });
}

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

  Result<Batch> Read(std::string_view text, const std::string& path) && {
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
    return std::move(batch_);
  }

 private:
  Status ReadText(std::string_view text, const std::string& path, BatchState& state) {
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    if (std::find(folders_.begin(), folders_.end(), folder) == folders_.end()) {
      folders_.push_back(folder);
    }
    open_files_.push_back(path);
    BatchLexer lexer(text);
    for (auto words = lexer.NextLine(); !words.empty(); words = lexer.NextLine()) {
      const auto place = [&](const BatchWord& word) {
        return path.empty() ? std::string() : fmt::format("{}:{}", path, word.line);
      };
      // A line that starts with an operation neither sees nor changes the state around it.
      BatchState own = {LowerCase(words.front().text)};
      const bool stands_alone = IsOperation(own.operation);
      for (size_t i = stands_alone ? 1 : 0; i < words.size(); ++i) {
        PLANREG_TRY(ReadWord(words[i].text, place(words[i]), stands_alone ? own : state));
      }
      const std::string last = LowerCase(words.back().text);
      if (stands_alone &&
          (words.size() == 1 || (last.starts_with('-') && !last.starts_with("--batch=")))) {
        return AtPlace(place(words.back()),
                       Invalid("expected a descriptor after {}", Quoted(words.back().text)));
      }
    }
    open_files_.pop_back();
    return {};
  }

  bool IsOperation(std::string_view name) const {
    const std::vector<std::string>& custom = defaults_.custom_operations;
    return internal::IsBuiltInOperation(name) ||
           std::find(custom.begin(), custom.end(), name) != custom.end();
  }

  Status UnknownOperation(std::string_view word) const {
    std::string known = "conv, deconv, ip, matmul, bnorm";
    for (const std::string& name : defaults_.custom_operations) known += ", " + name;
    return Invalid("unknown operation {}; the known ones are {}{}", Quoted(word), known,
                   defaults_.unknown_operation_advice);
  }

  Status ReadWord(const std::string& word, const std::string& place, BatchState& state) {
    if (!word.starts_with('-')) return AtPlace(place, AddDescriptor(word, place, state));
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
      for (const std::string& open : open_files_) {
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

  std::shared_ptr<const OptionLists> ExpandLists(const BatchState& state) const {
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
    return result;
  }

  Status AddDescriptor(const std::string& word, const std::string& place, BatchState& state) {
    if (std::none_of(word.begin(), word.end(), internal::IsDigit)) {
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
    batch_.problem_count += combinations;
    if (batch_.problem_count > kMaxWorkloadProblems) {
      return Error(StatusCode::kLimitExceeded, "a workload may hold {} problems at most",
                   kMaxWorkloadProblems);
    }
    batch_.items.push_back({state.lists, word, place});
    return {};
  }

  const WorkloadDefaults& defaults_;
  BatchState default_state_;
  std::vector<std::filesystem::path> folders_ = {""};  // Where to look for includes, in order.
  std::vector<std::string> open_files_;
  size_t include_count_ = 0;
  Batch batch_;
};

// Steps to the next combination, with the last list changing fastest. False after the last one.
bool NextCombination(const OptionLists& options, std::vector<size_t>& positions) {
  for (size_t i = positions.size(); i-- > 0;) {
    if (++positions[i] < options.lists[i].size()) return true;
    positions[i] = 0;
  }
  return false;
}

}  // namespace

Result<Batch> ReadBatch(std::string_view text, const std::string& path,
                        const WorkloadDefaults& defaults) {
  return BatchReader(defaults).Read(text, path);
}

Result<std::vector<WorkloadEntry>> ExpandBatch(const Batch& batch, std::string_view source) {
  if (batch.items.empty()) return internal::Invalid("{} holds no problems", source);
  std::vector<WorkloadEntry> entries;
  entries.reserve(batch.problem_count);
  for (const auto& [options, descriptor, place] : batch.items) {
    std::vector<size_t> positions(options->lists.size());
    std::vector<internal::Option> chosen(positions.size());
    do {
      for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = options->lists[i][positions[i]];
      const auto parsed = internal::ParseProblem(options->operation, chosen, descriptor);
      if (!parsed.ok()) return AtPlace(place, parsed.status());
      entries.push_back({parsed->problem, parsed->ToString(), parsed->name, place, parsed->count,
                         AtPlace(place, parsed->refusal)});
    } while (NextCombination(*options, positions));
  }
  return entries;
}

}  // namespace planreg::importer
