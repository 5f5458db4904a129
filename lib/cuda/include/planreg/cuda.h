// Runs plans on the caller's CUDA context, stream and device pointers. It needs no CUDA headers,
// and loads the driver, 12.0 or later, at its first call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/selector.h"

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

namespace planreg::cuda {

using Stream = CUstream_st*;  // A cudaStream_t or a CUstream.

// `ordinal` is the number that cudaSetDevice takes.
Result<DeviceInfo> DescribeDevice(int ordinal);

// For SelectorOptions::compilers. It loads those that are installed, which can take tens of
// milliseconds.
Compilers FindCompilers();

// Compiles and loads each distinct program once, in one context. Any thread may use it.
class ProgramCache {
 public:
  // Takes the calling thread's current context, which must outlive the cache and its launchers.
  // With a `folder`, binaries are also kept there between runs.
  static Result<ProgramCache> Create(std::string folder = {});

  ~ProgramCache();
  ProgramCache(ProgramCache&&) noexcept;
  ProgramCache& operator=(ProgramCache&&) noexcept;

 private:
  friend struct CacheAccess;
  struct State;
  explicit ProgramCache(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Every pointer that a launcher is given must be a multiple of this.
inline constexpr size_t kAlignment = 16;

struct Tensor {
  std::string_view name = {};  // As in Plan::buffers().
  const void* data = nullptr;  // On the device. The plan's outputs are written through it.
  uint64_t bytes = 0;          // If not 0, it is checked against what the plan needs.
};

// A plan that is ready to run. It does not depend on the plan, the selector or the cache. Any
// number of threads may run it at once. Keep it until the device has finished its launches, and
// for as long as a graph holds them.
class Launcher {
 public:
  // Compiles what the cache lacks. A compiler error's message holds the build log.
  static Result<Launcher> Prepare(const Plan& plan, ProgramCache* cache);
  // The same for many plans, on as many threads as there are cores.
  static Result<std::vector<Launcher>> PrepareAll(std::span<const Plan> plans, ProgramCache* cache);

  ~Launcher();
  Launcher(Launcher&&) noexcept;
  Launcher& operator=(Launcher&&) noexcept;

  // Enqueues the plan, and neither allocates nor waits, so a graph can capture it. Each of the
  // plan's tensors must be given; others are passed over. Outputs must not overlap inputs.
  // `workspace` has Plan::workspace_bytes(). If a pointer is refused, nothing is enqueued.
  Status Run(Stream stream, std::span<const Tensor> tensors, void* workspace = nullptr) const;

  // Enqueues the steps marked `once`, which reorder constant weights into the launcher's own
  // memory. A plan that has such steps needs this before its first run, and after the weights
  // change. It takes only the weights.
  Status LoadWeights(Stream stream, std::span<const Tensor> tensors);

  // Enqueues one of Plan::steps(), for profiling.
  Status RunStep(size_t index, Stream stream, std::span<const Tensor> tensors,
                 void* workspace = nullptr) const;

 private:
  struct State;
  explicit Launcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace planreg::cuda
