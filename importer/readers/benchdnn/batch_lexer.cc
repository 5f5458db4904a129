#include "importer/readers/benchdnn/batch_lexer.h"

#include <optional>
#include <utility>

#include "importer/readers/text/text_file.h"
#include "importer/readers/translation.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kProgramName = "benchdnn";
constexpr std::string_view kReproMarker = "__REPRO:";

// The text from the first argument of the line's first command.
std::optional<std::string_view> FindBenchdnnArguments(std::string_view line) {
  const std::vector<std::string_view> words = internal::SplitWords(line);
  for (size_t i = 0; i + 1 < words.size() && !words[i].starts_with('#'); ++i) {
    std::string_view name = words[i].substr(0, words[i].find_last_not_of("\"'") + 1);
    if (name.ends_with(".exe")) name.remove_suffix(4);
    name.remove_prefix(name.find_last_of("/\\`\"'$;&") + 1);
    const std::string_view next = words[i + 1];
    const bool is_argument = next.starts_with('-') || next == "\\" ||
                             (internal::IsDigit(next.back()) && next.find('/') == next.npos);
    if (name == kReproMarker || (name == kProgramName && is_argument && words[i][0] != '-')) {
      return line.substr(next.data() - line.data());
    }
  }
  return std::nullopt;
}

// A shell would have removed the quotes around a word, or around an option's value.
void RemoveShellQuotes(std::string& word) {
  const size_t start = word.starts_with("--") ? word.find('=') + 1 : 0;
  if (word.size() >= start + 2 && (word.back() == '\'' || word.back() == '"') &&
      word[start] == word.back()) {
    word.pop_back();
    word.erase(start, 1);
  }
}

std::vector<BatchWord> JoinKeyWords(std::vector<BatchWord> words) {
  std::vector<BatchWord> joined;
  for (BatchWord& word : words) {
    RemoveShellQuotes(word.text);
    if (!joined.empty() && IsKeyWord(joined.back().text) &&
        (IsKeyWord(word.text) || word.text.starts_with("n\""))) {
      (joined.back().text += ' ') += word.text;
    } else {
      joined.push_back(std::move(word));
    }
  }
  return joined;
}

}  // namespace

bool IsKeyWord(std::string_view word) {
  return !word.starts_with('-') && word.find('=') < word.find('"');
}

BatchLexer::BatchLexer(std::string_view text) : rest_(text) {
  if (text.find(kProgramName) == text.npos && text.find(kReproMarker) == text.npos) return;
  while (!text.empty() && !has_commands_) {
    has_commands_ = FindBenchdnnArguments(TakeLine(text)).has_value();
  }
}

BatchLine BatchLexer::Next() {
  if (const auto arguments = FindBenchdnnArguments(std::exchange(after_command_, {}))) {
    return {TakeCommand(*arguments), true};
  }
  std::vector<BatchWord> words;
  bool glues = false;
  while (!rest_.empty() && (words.empty() || glues)) {
    ++line_;
    const std::string_view line = TakeLine(rest_);
    if (const auto arguments = has_commands_ ? FindBenchdnnArguments(line) : std::nullopt) {
      return {TakeCommand(*arguments), true};
    }
    for (std::string_view word : internal::SplitWords(line)) {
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
  return {JoinKeyWords(std::move(words))};
}

// Splits as a shell does, up to where it would end the command.
std::vector<BatchWord> BatchLexer::TakeCommand(std::string_view text) {
  std::vector<BatchWord> words = {{"", line_}};
  char quote = 0;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    std::string& word = words.back().text;
    if (c == '\\' && internal::TrimSpace(text).empty()) {
      text = TakeLine(rest_);
      ++line_;
    } else if (quote != 0 ? c == quote : c == '\'' || c == '"') {
      quote = quote == 0 ? c : '\0';
    } else if (quote != 0 || std::string_view(" \t;|&>`#\\").find(c) == std::string_view::npos) {
      word += c;
    } else if (c == ' ' || c == '\t') {
      words.push_back({"", line_});
    } else if (c != '\\') {
      if (c == '>' && word == "2") word.clear();
      if (c != '#') after_command_ = text;
      break;
    }
  }
  std::erase_if(words, [](const BatchWord& word) { return word.text.empty(); });
  if (words.empty()) return {{"--reset", line_}};  // No words would mean the end of the text.
  for (BatchWord& word : words) word.text = BracketNegativePadding(word.text);
  return words;
}

}  // namespace planreg::importer
