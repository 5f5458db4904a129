#include <algorithm>
#include <atomic>
#include <optional>

#include "lib/base/parallel.h"
#include "lib/cuda/program_cache.h"
#include "lib/cuda/ready_step.h"

namespace planreg::cuda {
namespace {

using internal::Invalid;

constexpr size_t kMaxBuffers = 256;

struct BufferNeed {
  std::string name;
  BufferRole role;
  uint64_t bytes;
  uint64_t workspace_offset;
  bool is_for_weights = false;  // Whether a step marked `once` uses it.
  Address constant = 0;
};

// Kernels load whole vectors, and a misaligned load would end the caller's context.
Status CheckPointer(Address address, std::string_view name) {
  if (address == 0) return Invalid("no pointer was given for {}", name);
  if (address % kAlignment == 0) return {};
  return Invalid("the pointer for {} is {:#x}, and must be a multiple of {}; copy the tensor", name,
                 address, kAlignment);
}

Result<Address> FindTensor(std::span<const Tensor> tensors, const BufferNeed& need) {
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const Tensor& tensor) { return tensor.name == need.name; });
  const Tensor tensor = found == tensors.end() ? Tensor() : *found;
  PLANREG_TRY(CheckPointer(reinterpret_cast<Address>(tensor.data), need.name));
  if (tensor.bytes != 0 && tensor.bytes < need.bytes) {
    return Invalid("the buffer for {} has {} bytes, and the plan needs {}", need.name, tensor.bytes,
                   need.bytes);
  }
  return reinterpret_cast<Address>(tensor.data);
}

}  // namespace

struct Launcher::State {
  const Driver& driver;
  Context context;
  std::vector<BufferNeed> buffers = {};
  std::vector<ReadyStep> steps = {};
  std::atomic<bool> lacks_weights = false;

  ~State() {
    const ContextScope scope(driver, context);
    for (const BufferNeed& buffer : buffers) {
      if (buffer.constant != 0) driver.free(buffer.constant);
    }
  }

  // Enqueues those of `chosen` that are marked `once`, or else those that are not.
  Status Enqueue(std::span<const ReadyStep> chosen, bool once, Stream stream,
                 std::span<const Tensor> tensors, void* workspace) const {
    Address addresses[kMaxBuffers];
    for (size_t i = 0; i < buffers.size(); ++i) {
      const BufferNeed& buffer = buffers[i];
      if (once && !buffer.is_for_weights) continue;
      if (buffer.role == BufferRole::kConstant) {
        addresses[i] = buffer.constant;
      } else if (buffer.role == BufferRole::kScratch) {
        PLANREG_TRY(CheckPointer(reinterpret_cast<Address>(workspace), "the workspace"));
        addresses[i] = reinterpret_cast<Address>(workspace) + buffer.workspace_offset;
      } else {
        PLANREG_ASSIGN(addresses[i], FindTensor(tensors, buffer));
      }
    }
    const ContextScope scope(driver, context);
    for (const ReadyStep& step : chosen) {
      if (step.once() == once) PLANREG_TRY(step.Enqueue(driver, stream, addresses));
    }
    return {};
  }
};

Launcher::Launcher(std::unique_ptr<State> state) : state_(std::move(state)) {}
Launcher::~Launcher() = default;
Launcher::Launcher(Launcher&&) noexcept = default;
Launcher& Launcher::operator=(Launcher&&) noexcept = default;

Result<Launcher> Launcher::Prepare(const Plan& plan, ProgramCache* cache) {
  const auto* programs = CacheAccess::Of(cache);
  if (!programs) return Invalid("there is no program cache");
  if (plan.kernel().empty()) return Invalid("the plan is empty");
  if (plan.steps().empty()) {
    return internal::Error(StatusCode::kUnsupported,
                           "cannot launch {}: it was imported, and has no source", plan.kernel());
  }
  if (plan.buffers().size() > kMaxBuffers) {
    return internal::Error(StatusCode::kLimitExceeded, "a plan may have {} buffers", kMaxBuffers);
  }
  const Driver& driver = programs->driver;
  const ContextScope scope(driver, programs->context);
  std::unique_ptr<State> state(new State{driver, programs->context});
  for (const PlanStep& step : plan.steps()) {
    PLANREG_ASSIGN(ReadyStep ready,
                   internal::At(step.kernel, ReadyStep::Prepare(step, plan.buffers(), cache)));
    state->steps.push_back(std::move(ready));
    if (step.once) state->lacks_weights = true;
  }
  for (const PlanBuffer& buffer : plan.buffers()) {
    const int index = static_cast<int>(state->buffers.size());
    BufferNeed& need = state->buffers.emplace_back(
        BufferNeed{std::string(buffer.name), buffer.role, buffer.bytes, buffer.workspace_offset});
    need.is_for_weights =
        std::any_of(state->steps.begin(), state->steps.end(),
                    [&](const ReadyStep& step) { return step.once() && step.Uses(index); });
    if (buffer.role != BufferRole::kConstant) continue;
    PLANREG_TRY(driver.Check(driver.allocate(&need.constant, buffer.bytes), "allocating weights"));
  }
  return Launcher(std::move(state));
}

Result<std::vector<Launcher>> Launcher::PrepareAll(std::span<const Plan> plans,
                                                   ProgramCache* cache) {
  std::vector<std::optional<Result<Launcher>>> results(plans.size());
  internal::ForEachInParallel(plans.size(),
                              [&](size_t i) { results[i] = Prepare(plans[i], cache); });
  std::vector<Launcher> launchers;
  for (std::optional<Result<Launcher>>& result : results) {
    PLANREG_TRY(internal::At(fmt::format("plan {}", launchers.size()), result->status()));
    launchers.push_back(*std::move(*result));
  }
  return launchers;
}

Status Launcher::Run(Stream stream, std::span<const Tensor> tensors, void* workspace) const {
  if (state_->lacks_weights)
    return Invalid("the plan has constant weights; call LoadWeights first");
  return state_->Enqueue(state_->steps, false, stream, tensors, workspace);
}

Status Launcher::LoadWeights(Stream stream, std::span<const Tensor> tensors) {
  PLANREG_TRY(state_->Enqueue(state_->steps, true, stream, tensors, nullptr));
  state_->lacks_weights = false;
  return {};
}

Status Launcher::RunStep(size_t index, Stream stream, std::span<const Tensor> tensors,
                         void* workspace) const {
  if (index >= state_->steps.size()) return Invalid("the plan has no step {}", index);
  const ReadyStep& step = state_->steps[index];
  return state_->Enqueue({&step, 1}, step.once(), stream, tensors, workspace);
}

}  // namespace planreg::cuda
