#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <vector>

namespace planreg::testing {

// Runs `work` in forked processes, all at once, and counts those where it returned true.
template <typename Work>
int CountSucceedingChildren(int count, const Work& work) {
  std::vector<pid_t> children;
  for (int i = 0; i < count; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(work() ? 0 : 1);
    if (child > 0) children.push_back(child);
  }
  int succeeded = 0;
  for (const pid_t child : children) {
    int status = 0;
    succeeded += waitpid(child, &status, 0) == child && status == 0 ? 1 : 0;
  }
  return succeeded;
}

}  // namespace planreg::testing
