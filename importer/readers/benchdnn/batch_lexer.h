// Splits a list of problems into lines of words, and finds the benchdnn commands pasted into it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace planreg::importer {

struct BatchWord {
  std::string text;
  size_t line = 0;
};

struct BatchLine {
  std::vector<BatchWord> words;
  bool is_command = false;  // The words follow benchdnn's name, or its `__REPRO:`.
};

class BatchLexer {
 public:
  explicit BatchLexer(std::string_view text);

  // Whether the text may be a script or benchdnn's output, with other lines among the commands.
  bool has_commands() const { return has_commands_; }

  // Has no words at the end of the text. A backslash at the end of a word glues it to the next one,
  // and so may join lines. A run of NAME=VALUE words is one word.
  BatchLine Next();

 private:
  std::vector<BatchWord> TakeCommand(std::string_view text);

  std::string_view rest_;
  std::string_view after_command_;  // What is left of the current line.
  size_t line_ = 0;
  bool has_commands_ = false;
};

// Whether the word is a NAME=VALUE of a problem of the user's own operation.
bool IsKeyWord(std::string_view word);

}  // namespace planreg::importer
