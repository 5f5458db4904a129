// Runs plans on the caller's OpenCL context, queue and buffers.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "planreg/device.h"
#include "planreg/plan.h"

namespace planreg::opencl {

// For SelectorOptions::device.
Result<DeviceInfo> DescribeDevice(cl_device_id device);

// Compiles each distinct program once. Any thread may use it. It retains the context.
class ProgramCache {
 public:
  // With a `folder`, binaries are also kept there between runs, keyed by source, options, device
  // and driver. A binary that is missing or damaged is compiled again.
  ProgramCache(cl_context context, cl_device_id device, std::string folder = {});
  ~ProgramCache();
  ProgramCache(ProgramCache&&) noexcept;
  ProgramCache& operator=(ProgramCache&&) noexcept;

 private:
  friend struct CacheAccess;
  struct State;

  std::unique_ptr<State> state_;
};

struct Tensor {
  std::string_view name = {};  // As in Plan::buffers().
  cl_mem buffer = nullptr;
};

// A plan that is ready to run. It does not depend on the plan, the selector or the cache once it
// has been prepared. One thread may use it at a time.
class Launcher {
 public:
  // Compiles what the cache lacks. A compiler error's message holds the build log. A kernel that
  // the driver allows fewer threads than the plan needs is kDeviceError too.
  static Result<Launcher> Prepare(const Plan& plan, ProgramCache* cache);

  ~Launcher();
  Launcher(Launcher&&) noexcept;
  Launcher& operator=(Launcher&&) noexcept;

  // Sets the buffers for later runs, retaining them. Each of the plan's tensors must be given, and
  // be large enough; others are passed over. Outputs must not overlap inputs. `workspace` must not
  // be a sub-buffer; if it is null and the plan needs one, the launcher allocates its own.
  Status Bind(std::span<const Tensor> tensors, cl_mem workspace = nullptr);

  // Replaces some of the bound tensors, and allocates nothing. The steps marked `once` run again
  // only if a tensor that they read is among them. After a failure of either call, Bind again.
  Status Rebind(std::span<const Tensor> tensors);

  // Enqueues the plan on an in-order queue, and does not wait. It allocates nothing. Steps marked
  // `once` are included in the first run after Bind. `done`, if given, gets the last step's event.
  Status Run(cl_command_queue queue, cl_event* done = nullptr);

  // Enqueues only the steps marked `once`: to reorder constant weights ahead of time, or again
  // after they have changed.
  Status LoadWeights(cl_command_queue queue);

  // Enqueues one of Plan::steps(), for profiling.
  Status RunStep(size_t index, cl_command_queue queue, cl_event* done = nullptr);

 private:
  struct State;
  explicit Launcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace planreg::opencl
