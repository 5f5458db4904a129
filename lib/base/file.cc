#include "lib/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "lib/base/error.h"

namespace planreg::internal {

Result<std::string> ReadWholeFile(const std::string& path, size_t max_bytes) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return SystemError("open", path);
  std::string contents;
  for (char chunk[1 << 14];;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), chunk, sizeof chunk));
    if (size < 0) return SystemError("read", path);
    if (size == 0) return contents;
    contents.append(chunk, size);
    if (contents.size() > max_bytes) {
      return Error(StatusCode::kLimitExceeded, "{} is larger than {} bytes", path, max_bytes);
    }
  }
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (size < 0) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

Status ReplaceFile(const std::string& path, std::string_view bytes) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return Error(StatusCode::kIoError, "cannot write {}: it is not a regular file", path);
  std::error_code missing;
  const std::filesystem::path resolved = std::filesystem::canonical(path, missing);
  const std::filesystem::path target = missing ? std::filesystem::path(path) : resolved;
  const std::string temporary = fmt::format("{}.{}.tmp", target.string(), gettid());
  const FileDescriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.is_open()) return SystemError("write", path);
  // Some file systems have no modes.
  if (exists) fchmod(file.get(), old.st_mode & 0777);
  if (!WriteAll(file.get(), bytes) || fsync(file.get()) != 0 ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    Status failure = SystemError("write", path);
    unlink(temporary.c_str());
    return failure;
  }
  const std::filesystem::path folder = target.parent_path() / ".";
  fsync(FileDescriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)).get());
  return {};
}

}  // namespace planreg::internal
