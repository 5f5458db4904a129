#pragma once

#include <unistd.h>

#include <string>
#include <string_view>
#include <utility>

#include "planreg/status.h"

namespace planreg::internal {

// Owns a file descriptor; negative means none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }
  // A path that opens the file again. /proc/self would be empty once the main thread has exited.
  std::string path() const { return "/proc/thread-self/fd/" + std::to_string(fd_); }

 private:
  int fd_;
};

// Refuses a file of more than `max_bytes` with kLimitExceeded.
Result<std::string> ReadWholeFile(const std::string& path, size_t max_bytes);

// Leaves errno set on failure.
bool WriteAll(int fd, std::string_view bytes);

// The absolute path of the file that `path` leads to, or would lead to if it existed.
std::string FollowLinks(const std::string& path);

// Writes a new file beside `path` and renames it into place, so that no reader sees a part of it.
// It follows a symbolic link, and keeps the old file's permissions and, where allowed, its owner.
Status ReplaceFile(const std::string& path, std::string_view bytes);

}  // namespace planreg::internal
