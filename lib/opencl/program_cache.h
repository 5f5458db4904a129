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

  // Each has a lock of its own, so that compiling one program does not hold up the others.
  struct Entry {
    std::mutex mutex;
    Owned<cl_program> program;
  };
  std::mutex entries_mutex;
  std::map<internal::Hash128, Entry> entries;

  // The program lives as long as the cache.
  Result<cl_program> Get(const PlanStep& step);

  std::mutex pools_mutex;
  std::map<std::pair<cl_program, std::string>, std::shared_ptr<KernelPool>> pools;

  Result<KernelPool::Borrowed> Borrow(const PlanStep& step);
};

}  // namespace planreg::opencl
