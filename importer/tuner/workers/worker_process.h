#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "lib/base/file.h"

namespace planreg::importer {

// A child process that exchanges lines with this one. It is started by exec, since PoCL and oneDNN
// hang after a bare fork, and is killed on destruction.
class WorkerProcess {
 public:
  ~WorkerProcess() { Stop(); }

  // Workers that check small problems side by side get one OpenMP thread: more would only compete.
  Status Start(const std::vector<std::string>& command, bool with_one_thread);
  bool is_running() const { return pid_ > 0; }
  // Readable when Receive has something to do.
  int channel() const { return channel_.get(); }

  // A worker that has died shows it in Receive.
  void Send(const std::string& line) const;

  // Reads what has arrived. False if the worker has died; otherwise `line` is set once one is
  // whole.
  bool Receive(std::optional<std::string>* line);

  // Kills the worker if it is still alive, and says how it ended.
  std::string Stop();

 private:
  pid_t pid_ = 0;
  internal::FileDescriptor channel_;
  std::string received_;
};

}  // namespace planreg::importer
