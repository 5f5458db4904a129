#pragma once

#include <memory>
#include <string>

#include "lib/cuda/driver.h"
#include "lib/cuda/nvidia_opencl.h"
#include "lib/launch/program_store.h"

namespace planreg::cuda {

struct ProgramCache::State {
  State(const Driver& loaded, Context current, int its_device, std::string folder);

  const Driver& driver;
  Context context;
  int device;
  NvidiaOpenCl opencl;
  // Its handles are modules, and its binaries machine code. Call it with `context` current.
  internal::ProgramStore programs;

 private:
  Result<std::shared_ptr<void>> Load(std::string_view binary) const;
  Result<internal::LoadedProgram> Compile(const PlanStep& step);
  Result<std::string> CompileOpenClC(const PlanStep& step);
  Result<std::string> Assemble(std::string ptx) const;
};

struct CacheAccess {
  static ProgramCache::State* Of(ProgramCache* cache) {
    return cache ? cache->state_.get() : nullptr;
  }
};

}  // namespace planreg::cuda
