#include <algorithm>
#include <vector>

#include "lib/opencl/program_cache.h"

namespace planreg::opencl {
namespace {

using internal::At;
using internal::Invalid;

struct LauncherBuffer {
  std::string name;
  BufferRole role;
  uint64_t bytes;
  uint64_t workspace_offset;
  Owned<cl_mem> memory;
};

struct LauncherStep {
  std::string name;
  KernelPool::Borrowed kernel;  // Null for a fill.
  int zeroed_buffer;
  bool once;
  std::array<size_t, 3> global;
  std::array<size_t, 3> local;
  std::vector<PlanArgument> arguments;
};

cl_int SetNumber(cl_kernel kernel, cl_uint index, const PlanArgument& argument) {
  const auto set = [&](auto value) { return clSetKernelArg(kernel, index, sizeof value, &value); };
  switch (argument.kind) {
    case PlanArgument::Kind::kInt:
      return set(static_cast<cl_int>(argument.value));
    case PlanArgument::Kind::kUint:
      return set(static_cast<cl_uint>(argument.value));
    case PlanArgument::Kind::kLong:
      return set(static_cast<cl_long>(argument.value));
    case PlanArgument::Kind::kFloat:
      return set(static_cast<cl_float>(argument.value));
    default:
      return CL_SUCCESS;
  }
}

Result<KernelPool::Borrowed> WithNumbers(KernelPool::Borrowed kernel,
                                         std::span<const PlanArgument> arguments) {
  const auto expected = QueryValue<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  if (expected != arguments.size()) {
    return Invalid("it takes {} arguments, and the plan has {}", expected, arguments.size());
  }
  for (cl_uint i = 0; i < expected; ++i) {
    const cl_int code = SetNumber(kernel.get(), i, arguments[i]);
    if (code != CL_SUCCESS) return Check(code, fmt::format("setting argument {}", i));
  }
  return kernel;
}

// Drivers do not have to notice any of these; kernels would then read or write what they must not.
Status CheckBuffer(cl_mem buffer, cl_context context, std::string_view name, BufferRole role,
                   uint64_t needed) {
  if (QueryValue<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != context) {
    return Invalid("the buffer for {} belongs to another context", name);
  }
  const auto flags = QueryValue<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  if (role != BufferRole::kInput && (flags & CL_MEM_READ_ONLY) != 0) {
    return Invalid("the buffer for {} is read-only, and the plan writes it", name);
  }
  if (role != BufferRole::kOutput && (flags & CL_MEM_WRITE_ONLY) != 0) {
    return Invalid("the buffer for {} is write-only, and the plan reads it", name);
  }
  const auto size = QueryValue<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  if (size >= needed) return {};
  return Invalid("the buffer for {} has {} bytes, and the plan needs {}", name, size, needed);
}

}  // namespace

struct Launcher::State {
  Owned<cl_context> context;
  std::vector<LauncherBuffer> buffers;
  std::vector<LauncherStep> steps;
  uint64_t workspace_bytes = 0;
  uint64_t sub_buffer_alignment = 1;
  Owned<cl_mem> own_workspace;
  bool is_bound = false;
  bool has_weights = false;

  Result<Owned<cl_mem>> Allocate(uint64_t bytes) const {
    return Create("allocating device memory", clCreateBuffer, context.get(), CL_MEM_READ_WRITE,
                  bytes, nullptr);
  }

  Status BindBuffer(std::span<const Tensor> tensors, cl_mem workspace,
                    LauncherBuffer* buffer) const {
    // A part of the workspace at which this driver cannot start a sub-buffer gets its own memory.
    if (buffer->role == BufferRole::kConstant ||
        (buffer->role == BufferRole::kScratch &&
         buffer->workspace_offset % sub_buffer_alignment != 0)) {
      if (buffer->memory) return {};
      PLANREG_ASSIGN(buffer->memory, Allocate(buffer->bytes));
    } else if (buffer->role == BufferRole::kScratch) {
      const cl_buffer_region region{buffer->workspace_offset, buffer->bytes};
      PLANREG_ASSIGN(buffer->memory,
                     Create("dividing the workspace", clCreateSubBuffer, workspace,
                            CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region));
    } else {
      const auto tensor = std::find_if(tensors.begin(), tensors.end(), [&](const Tensor& given) {
        return given.name == buffer->name && given.buffer;
      });
      return Adopt(tensor == tensors.end() ? nullptr : tensor->buffer, buffer);
    }
    return {};
  }

  Status Adopt(cl_mem given, LauncherBuffer* tensor) const {
    if (!given) return Invalid("no buffer was given for {}", tensor->name);
    PLANREG_TRY(CheckBuffer(given, context.get(), tensor->name, tensor->role, tensor->bytes));
    tensor->memory = Retain(given);
    return {};
  }

  // Gives a buffer to each kernel that takes it. The index -1 stands for the null pointers.
  Status PassToKernels(int buffer) {
    cl_mem memory = buffer < 0 ? nullptr : buffers[buffer].memory.get();
    for (const LauncherStep& step : steps) {
      for (cl_uint i = 0; i < step.arguments.size(); ++i) {
        const PlanArgument& argument = step.arguments[i];
        if (argument.kind != PlanArgument::Kind::kBuffer || argument.buffer != buffer) continue;
        if (step.once) has_weights = false;
        const cl_int code = clSetKernelArg(step.kernel.get(), i, sizeof(cl_mem), &memory);
        if (code != CL_SUCCESS) {
          return Check(code, fmt::format("setting argument {} of {}", i, step.name));
        }
      }
    }
    return {};
  }

  Status CheckReady(cl_command_queue queue) const {
    if (!is_bound) return Invalid("the launcher has no buffers; call Bind first");
    if (steps.size() > 1 &&
        QueryValue<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) &
            CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
      return Invalid("a plan of several steps needs an in-order queue");
    }
    return {};
  }

  Status Enqueue(const LauncherStep& step, cl_command_queue queue, cl_event* done) const {
    cl_int code = CL_SUCCESS;
    if (step.kernel) {
      code = clEnqueueNDRangeKernel(queue, step.kernel.get(), 3, nullptr, step.global.data(),
                                    step.local.data(), 0, nullptr, done);
    } else {
      const LauncherBuffer& buffer = buffers[step.zeroed_buffer];
      const cl_uint zero = 0;
      code = clEnqueueFillBuffer(queue, buffer.memory.get(), &zero, buffer.bytes % 4 == 0 ? 4 : 1,
                                 0, buffer.bytes, 0, nullptr, done);
    }
    return code == CL_SUCCESS ? Status() : Check(code, "launching " + step.name);
  }
};

Launcher::Launcher(std::unique_ptr<State> state) : state_(std::move(state)) {}
Launcher::~Launcher() = default;
Launcher::Launcher(Launcher&&) noexcept = default;
Launcher& Launcher::operator=(Launcher&&) noexcept = default;

Result<Launcher> Launcher::Prepare(const Plan& plan, ProgramCache* cache) {
  auto* programs = CacheAccess::Of(cache);
  if (!programs) return Invalid("there is no program cache");
  if (plan.kernel().empty()) return Invalid("the plan is empty");
  if (plan.steps().empty()) {
    return internal::Error(StatusCode::kUnsupported,
                           "cannot launch {}: it was imported, and has no OpenCL source",
                           plan.kernel());
  }
  auto state = std::make_unique<State>();
  PLANREG_TRY(Check(clRetainContext(programs->context.get()), "retaining the context"));
  state->context.reset(programs->context.get());
  state->workspace_bytes = plan.workspace_bytes();
  state->sub_buffer_alignment = std::max<cl_uint>(
      QueryValue<cl_uint>(clGetDeviceInfo, programs->device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 1);
  for (const PlanBuffer& buffer : plan.buffers()) {
    state->buffers.push_back(
        {std::string(buffer.name), buffer.role, buffer.bytes, buffer.workspace_offset});
  }
  for (const PlanStep& step : plan.steps()) {
    LauncherStep& ready = state->steps.emplace_back(
        LauncherStep{std::string(step.kernel.empty() ? "a fill" : step.kernel),
                     nullptr,
                     step.zeroed_buffer,
                     step.once,
                     step.global,
                     step.local,
                     {step.arguments.begin(), step.arguments.end()}});
    if (step.kernel.empty()) continue;
    PLANREG_ASSIGN(auto kernel, At(ready.name, programs->Borrow(step)));
    const size_t threads = step.local[0] * step.local[1] * step.local[2];
    if (const size_t limit = programs->ThreadLimit(kernel.get()); threads > limit) {
      return internal::Error(StatusCode::kDeviceError,
                             "{}: it needs {} threads in a work-group, and the driver allows it {}",
                             ready.name, threads, limit);
    }
    PLANREG_ASSIGN(ready.kernel, At(ready.name, WithNumbers(std::move(kernel), step.arguments)));
  }
  return Launcher(std::move(state));
}

Status Launcher::Bind(std::span<const Tensor> tensors, cl_mem workspace) {
  State& state = *state_;
  state.is_bound = state.has_weights = false;
  if (workspace) {
    PLANREG_TRY(CheckBuffer(workspace, state.context.get(), "the workspace", BufferRole::kScratch,
                            state.workspace_bytes));
  } else if (state.workspace_bytes > 0 && !state.own_workspace) {
    PLANREG_ASSIGN(state.own_workspace, state.Allocate(state.workspace_bytes));
  }
  for (LauncherBuffer& buffer : state.buffers) {
    PLANREG_TRY(
        state.BindBuffer(tensors, workspace ? workspace : state.own_workspace.get(), &buffer));
  }
  for (int i = -1; i < std::ssize(state.buffers); ++i) PLANREG_TRY(state.PassToKernels(i));
  state.is_bound = true;
  return {};
}

Status Launcher::Rebind(std::span<const Tensor> tensors) {
  State& state = *state_;
  if (!state.is_bound) return Invalid("the launcher has no buffers; call Bind first");
  state.is_bound = false;
  for (const Tensor& tensor : tensors) {
    const auto buffer =
        std::find_if(state.buffers.begin(), state.buffers.end(), [&](const LauncherBuffer& known) {
          return known.role <= BufferRole::kInputOutput && known.name == tensor.name;
        });
    // Passing over a misspelt name would run on the old buffer.
    if (buffer == state.buffers.end()) return Invalid("the plan has no tensor {}", tensor.name);
    PLANREG_TRY(state.Adopt(tensor.buffer, &*buffer));
    PLANREG_TRY(state.PassToKernels(static_cast<int>(buffer - state.buffers.begin())));
  }
  state.is_bound = true;
  return {};
}

Status Launcher::LoadWeights(cl_command_queue queue) {
  PLANREG_TRY(state_->CheckReady(queue));
  state_->has_weights = false;
  for (const LauncherStep& step : state_->steps) {
    if (step.once) PLANREG_TRY(state_->Enqueue(step, queue, nullptr));
  }
  state_->has_weights = true;
  return {};
}

Status Launcher::Run(cl_command_queue queue, cl_event* done) {
  PLANREG_TRY(state_->has_weights ? state_->CheckReady(queue) : LoadWeights(queue));
  for (const LauncherStep& step : state_->steps) {
    const bool is_last = &step == &state_->steps.back();
    if (!step.once) PLANREG_TRY(state_->Enqueue(step, queue, is_last ? done : nullptr));
  }
  return {};
}

Status Launcher::RunStep(size_t index, cl_command_queue queue, cl_event* done) {
  PLANREG_TRY(state_->CheckReady(queue));
  if (index >= state_->steps.size()) return Invalid("the plan has no step {}", index);
  return state_->Enqueue(state_->steps[index], queue, done);
}

}  // namespace planreg::opencl
