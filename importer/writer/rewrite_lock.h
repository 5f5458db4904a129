#pragma once

#include <memory>
#include <string>

#include "lib/base/file.h"
#include "planreg/writer.h"

namespace planreg::internal {

// Keeps other writers from a registry, whatever links they reach it by, while it lives. Readers
// ignore it. On a file system that has no locks it keeps nobody out.
class RewriteLock {
 public:
  // Also removes the temporary files that killed writers left beside the registry.
  static Result<std::unique_ptr<RewriteLock>> Take(const std::string& path,
                                                   const WaitNotice& on_wait);
  ~RewriteLock();

  bool Covers(const std::string& path) const { return FollowLinks(path) == target_; }

 private:
  RewriteLock() = default;

  std::string target_;
  std::string stand_in_;
  FileDescriptor file_;
};

}  // namespace planreg::internal
