#include "lib/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <tuple>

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

std::string FollowLinks(const std::string& path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  std::filesystem::path target = std::filesystem::absolute(path, error);
  for (int i = 0; i < kMaxLinks && std::filesystem::is_symlink(target, error); ++i)
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(target, error);
  return error ? target : resolved;
}

Status ReplaceFile(const std::string& path, std::string_view bytes) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return Error(StatusCode::kIoError, "cannot write {}: it is not a regular file", path);
  const std::filesystem::path target = FollowLinks(path);
  const std::string temporary = fmt::format("{}.{}.tmp", target.string(), gettid());
  const FileDescriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.is_open()) return SystemError("write", path);
  if (exists) {
    // Any of these may be refused: only root can give a file away, but others can set its group.
    fchmod(file.get(), old.st_mode & 0777);
    std::ignore = fchown(file.get(), -1, old.st_gid);
    std::ignore = fchown(file.get(), old.st_uid, -1);
  }
  if (!WriteAll(file.get(), bytes) || fsync(file.get()) != 0 ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    Status failure = SystemError("write", path);
    unlink(temporary.c_str());
    return failure;
  }
  fsync(FileDescriptor(open(target.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
  return {};
}

}  // namespace planreg::internal
