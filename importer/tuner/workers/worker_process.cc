#include "importer/tuner/workers/worker_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "importer/tuner/device/devices.h"
#include "importer/tuner/workers/job.h"
#include "lib/base/error.h"

namespace planreg::importer {

Status WorkerProcess::Start(const std::vector<std::string>& command, bool with_one_thread) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return internal::SystemError("create", "a socket");
  }
  channel_ = internal::FileDescriptor(ends[0]);
  const internal::FileDescriptor childs_end(ends[1]);
  received_.clear();

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::string one_thread = "OMP_NUM_THREADS=1";
  std::vector<char*> environment;
  if (with_one_thread) environment.push_back(one_thread.data());
  for (const std::string& entry : OriginalEnvironment())
    environment.push_back(const_cast<char*>(entry.c_str()));
  environment.push_back(nullptr);

  // Compilers print warnings by themselves. Errors come back in the build log.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, childs_end.get(), kWorkerChannel);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  // In a group of its own, Ctrl-C does not reach it, and so cannot look like a kernel's crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  errno =
      posix_spawn(&pid_, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  Status status = errno == 0 ? Status() : internal::SystemError("start", command[0]);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (!status.ok()) pid_ = 0;
  return status;
}

void WorkerProcess::Send(const std::string& line) const {
  const std::string message = line + "\n";
  send(channel_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

bool WorkerProcess::Receive(std::optional<std::string>* line) {
  char chunk[4096];
  const ssize_t size = TEMP_FAILURE_RETRY(read(channel_.get(), chunk, sizeof chunk));
  if (size <= 0) return false;
  received_.append(chunk, size);
  if (received_.ends_with('\n')) *line = std::exchange(received_, {});
  return true;
}

std::string WorkerProcess::Stop() {
  if (!is_running()) return {};
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;
  channel_ = internal::FileDescriptor();
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace planreg::importer
