#pragma once

#include <map>
#include <mutex>
#include <string>

#include "lib/base/hash.h"
#include "lib/opencl/kernel_pool.h"

namespace planreg::opencl {

struct ProgramCache::State {
  Owned<cl_context> context;
  cl_device_id device = nullptr;
  std::string folder;
  std::string device_identity;
  bool is_nvidia = false;

  // Each has a lock of its own, so that compiling one program does not hold up the others.
  struct Entry {
    std::mutex mutex;
    Owned<cl_program> program;
    std::map<std::string, std::shared_ptr<KernelPool>> pools;  // By entry point.
  };
  std::mutex entries_mutex;
  std::map<internal::Hash128, Entry> entries;

  Result<KernelPool::Borrowed> Borrow(const PlanStep& step);
  // The most threads in a work-group of the kernel, which its registers can keep below the
  // device's.
  size_t ThreadLimit(cl_kernel kernel) const;
};

struct CacheAccess {
  static ProgramCache::State* Of(ProgramCache* cache) {
    return cache ? cache->state_.get() : nullptr;
  }
};

}  // namespace planreg::opencl
