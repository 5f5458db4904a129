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

 private:
  int fd_;
};

// Refuses a file of more than `max_bytes` with kLimitExceeded.
Result<std::string> ReadWholeFile(const std::string& path, size_t max_bytes);

// Leaves errno set on failure.
bool WriteAll(int fd, std::string_view bytes);

// Writes a new file beside `path` and renames it into place, so that no reader sees a part of it.
// It follows a symbolic link, and keeps the old file's permissions.
Status ReplaceFile(const std::string& path, std::string_view bytes);

}  // namespace planreg::internal
