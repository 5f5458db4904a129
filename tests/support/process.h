#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/testing.h"

namespace planreg::testing {

struct Finished {
  int status = 0;  // The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

// A child process whose output is collected. It is killed on destruction.
class Process {
 public:
  // `command` is searched for on the path; no shell reads it.
  explicit Process(const std::vector<std::string>& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void Signal(int number) const;
  Finished Wait();

 private:
  TempFolder folder_;
  pid_t pid_ = 0;
};

// The path of one of the project's programs.
std::string ProgramPath(std::string_view name);

Finished Regtool(std::vector<std::string> arguments);
// Its standard output; fails the test unless the exit status is 0.
std::string RegtoolOutput(std::vector<std::string> arguments);

}  // namespace planreg::testing
