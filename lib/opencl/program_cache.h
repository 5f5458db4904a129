#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "lib/launch/program_store.h"
#include "lib/opencl/kernel_pool.h"

namespace planreg::opencl {

struct ProgramCache::State {
  Owned<cl_context> context;
  cl_device_id device = nullptr;
  bool is_nvidia = false;
  std::optional<internal::ProgramStore> programs;

  std::mutex pools_mutex;
  std::map<std::pair<const internal::LoadedProgram*, std::string>, std::shared_ptr<KernelPool>>
      pools;

  Result<KernelPool::Borrowed> Borrow(const PlanStep& step);
  Result<std::string> Binary(const PlanStep& step);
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
