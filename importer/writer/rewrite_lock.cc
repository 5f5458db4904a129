#include "importer/writer/rewrite_lock.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "lib/base/error.h"

namespace planreg::internal {
namespace {

// What is locked while the registry does not exist yet.
std::string StandInOf(const std::string& target) { return target + ".new.tmp"; }

std::string FileToLock(const std::string& target) {
  return access(target.c_str(), F_OK) == 0 ? target : StandInOf(target);
}

bool IsAt(const FileDescriptor& file, const std::string& path) {
  struct stat held {};
  struct stat named {};
  return fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

struct FolderCloser {
  void operator()(DIR* folder) const { closedir(folder); }
};

// ReplaceFile calls them "<target>.<thread id>.tmp". A directory_iterator would end the program if
// it ran out of memory.
void RemoveTemporaries(const std::filesystem::path& target) {
  const std::unique_ptr<DIR, FolderCloser> folder(opendir(target.parent_path().c_str()));
  const std::string start = target.filename().native() + ".";
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(start) && name.ends_with(".tmp") &&
        name.find_first_not_of("0123456789", start.size()) == name.rfind('.')) {
      unlinkat(dirfd(folder.get()), entry->d_name, 0);
    }
  }
}

}  // namespace

Result<std::unique_ptr<RewriteLock>> RewriteLock::Take(const std::string& path,
                                                       const WaitNotice& on_wait) {
  for (bool has_waited = false;;) {
    const std::string target = FollowLinks(path);
    const std::string name = FileToLock(target);
    const int flags = O_CLOEXEC | O_NONBLOCK | (name == target ? 0 : O_CREAT);
    // NFS locks only a file that is open for writing, and a read-only file can be replaced too.
    FileDescriptor file(open(name.c_str(), flags | O_RDWR, 0666));
    if (!file.is_open()) file = FileDescriptor(open(name.c_str(), flags | O_RDONLY, 0666));
    if (!file.is_open()) return SystemError("write", path);
    bool is_locked = flock(file.get(), LOCK_EX | LOCK_NB) == 0;
    if (!is_locked && errno == EWOULDBLOCK) {
      if (on_wait && !std::exchange(has_waited, true)) on_wait(path);
      is_locked = TEMP_FAILURE_RETRY(flock(file.get(), LOCK_EX)) == 0;
    }
    // The writer before this one may have put another file there.
    if (is_locked && !IsAt(file, FileToLock(target))) continue;
    if (is_locked) RemoveTemporaries(target);
    std::unique_ptr<RewriteLock> lock(new RewriteLock);
    lock->target_ = target;
    lock->stand_in_ = StandInOf(target);
    lock->file_ = std::move(file);
    return lock;
  }
}

RewriteLock::~RewriteLock() {
  unlink(stand_in_.c_str());
  // Closing would not be enough, as a child that was forked meanwhile shares the lock.
  flock(file_.get(), LOCK_UN);
}

}  // namespace planreg::internal
