#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdio>

#include "lib/base/error.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

void Declare(const Option& option, CLI::App* parser) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    parser->add_flag(option.names, **flag, option.help);
    return;
  }
  CLI::Option* declared = nullptr;
  if (std::string* const* text = std::get_if<std::string*>(&option.target)) {
    declared = parser->add_option(option.names, **text, option.help)->capture_default_str();
  } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    declared = parser->add_option(option.names, **list, option.help);
    declared->allow_extra_args(declared->get_positional());
  } else {
    auto* number = std::get<std::optional<int64_t>*>(option.target);
    const auto read = [number, option](const CLI::results_t& words) {
      const std::string& word = words.back();
      const auto [end, error] =
          std::from_chars(word.data(), word.data() + word.size(), number->emplace());
      if (error == std::errc() && end == word.data() + word.size() && **number >= option.minimum)
        return true;
      throw CLI::ValidationError(
          option.names.substr(option.names.rfind("--")),
          fmt::format("'{}' is not a whole number of at least {}", word, option.minimum));
    };
    declared = parser->add_option(option.names, read, option.help);
    if (*number) declared->default_str(std::to_string(**number));
  }
  declared->type_name(option.value_name)->required(option.is_required);
}

Exit Fail(std::string_view message) {
  PrintMessage(fmt::format("regtool: {}", message));
  return Exit::kBadInput;
}

Exit Main(int argc, char** argv) {
  CLI::App parser("Builds, queries and inspects registries of kernel plans.", "regtool");
  parser.set_version_flag("--version", "regtool " PLANREG_VERSION);
  parser.require_subcommand(0, 1);
  const std::vector<Command> commands = AllCommands();
  for (const Command& command : commands) {
    CLI::App* subcommand = parser.add_subcommand(command.name, command.summary);
    subcommand->footer("Example:\n  " + command.example);
    if (command.summary.empty()) subcommand->group("");
    for (const Option& option : command.options) Declare(option, subcommand);
  }
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return Exit::kDone;
  } catch (const CLI::ParseError& error) {
    return Fail(fmt::format("{}; see --help", error.what()));
  }
  for (const Command& command : commands) {
    if (!parser.got_subcommand(command.name)) continue;
    const Result<Exit> exit = command.run();
    if (!exit.ok()) return Fail(exit.status().message());
    if (std::fflush(stdout) != 0 || std::ferror(stdout))
      return Fail(internal::SystemError("write", "the output").message());
    return *exit;
  }
  std::fputs(parser.help().c_str(), stderr);
  return Exit::kBadInput;
}

}  // namespace
}  // namespace planreg::regtool

int main(int argc, char** argv) {
  try {
    return static_cast<int>(planreg::regtool::Main(argc, argv));
  } catch (const std::bad_alloc&) {
    return static_cast<int>(planreg::regtool::Fail("out of memory"));
  }
}
