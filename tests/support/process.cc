#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace planreg::testing {

Process::Process(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const auto& [stream, name] : {std::pair(STDOUT_FILENO, "out"), {STDERR_FILENO, "err"}}) {
    posix_spawn_file_actions_addopen(&actions, stream, (folder_ / name).c_str(), O_WRONLY | O_CREAT,
                                     0600);
  }
  const int error = posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  INFO("starting " << command[0]);
  REQUIRE(error == 0);
}

Process::~Process() {
  Signal(SIGKILL);
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

void Process::Signal(int number) const {
  if (pid_ > 0) kill(pid_, number);
}

Finished Process::Wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          ReadFile(folder_ / "out"), ReadFile(folder_ / "err")};
}

std::string ProgramPath(std::string_view name) {
  return std::filesystem::path(PLANREG_PROGRAM_DIR) / name;
}

Finished Regtool(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), ProgramPath("regtool"));
  return Process(arguments).Wait();
}

std::string RegtoolOutput(std::vector<std::string> arguments) {
  const Finished finished = Regtool(std::move(arguments));
  INFO(finished.out << finished.err);
  REQUIRE(finished.status == 0);
  return finished.out;
}

}  // namespace planreg::testing
