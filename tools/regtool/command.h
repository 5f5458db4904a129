// What a command of regtool consists of. Only main.cc knows how arguments are parsed.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "planreg/status.h"

namespace planreg::regtool {

struct Option {
  // "--top", "-o,--output", or a name without dashes for a positional argument.
  std::string names;
  // A bool is a flag, and a vector may be given many times. The target holds the default.
  std::variant<bool*, std::string*, std::vector<std::string>*, std::optional<int64_t>*> target;
  std::string value_name;
  std::string help;
  bool is_required = false;
  int64_t minimum = 0;  // For an integer.
};

// Exit statuses. A failed Status gives kBadInput, and its message is printed.
enum class Exit : uint8_t { kDone = 0, kNegative = 1, kBadInput = 2 };

struct Command {
  std::string name;
  std::string summary;  // Empty hides the command.
  std::string example;
  std::vector<Option> options;
  std::function<Result<Exit>()> run;  // Owns what the options point to.
};

// In the order of the help text.
std::vector<Command> AllCommands();

}  // namespace planreg::regtool
