#include "importer/backends/opencl/checker.h"

#include <algorithm>

#include "importer/operations/compare.h"
#include "importer/operations/reference.h"
#include "importer/operations/tensors/storage.h"
#include "importer/tuner/manifests/definition.h"
#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {
namespace {

using Bytes = std::vector<std::byte>;

// A NaN in every floating-point type, so that a stray read spoils the result.
constexpr std::byte kGuardByte{0xFF};

// Device memory with a guard zone after it, and one before unless `offset` is 0.
struct GuardedBuffer {
  opencl::Owned<cl_mem> whole;
  opencl::Owned<cl_mem> inner;
  size_t offset = 0;
  size_t size = 0;
  Bytes initial;  // Guards included.

  static Result<GuardedBuffer> Create(const DeviceQueue& queue, const Bytes& contents,
                                      size_t before, size_t after) {
    GuardedBuffer buffer{.offset = before, .size = contents.size()};
    buffer.initial.assign(before + contents.size() + after, kGuardByte);
    std::copy(contents.begin(), contents.end(), buffer.initial.begin() + before);
    PLANREG_ASSIGN(buffer.whole, queue.Allocate(buffer.initial.size(), buffer.initial.data()));
    if (before == 0) return buffer;
    const cl_buffer_region region{before, contents.size()};
    PLANREG_ASSIGN(buffer.inner,
                   opencl::Create("making a guard zone", clCreateSubBuffer, buffer.whole.get(),
                                  CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region));
    return buffer;
  }

  cl_mem memory() const { return inner ? inner.get() : whole.get(); }

  Result<Bytes> Read(const DeviceQueue& queue) const {
    Bytes bytes(initial.size());
    PLANREG_TRY(opencl::Check(clEnqueueReadBuffer(queue.queue.get(), whole.get(), CL_TRUE, 0,
                                                  bytes.size(), bytes.data(), 0, nullptr, nullptr),
                              "running"));
    return bytes;
  }

  bool GuardsAreIntact(const Bytes& bytes) const {
    return std::equal(bytes.begin(), bytes.begin() + offset, initial.begin()) &&
           std::equal(bytes.begin() + offset + size, bytes.end(), initial.begin() + offset + size);
  }
};

Storage StorageOf(const Problem& problem, const PlanBuffer& buffer) {
  Storage storage{.type = buffer.type, .layout = buffer.layout, .bytes = buffer.bytes};
  for (const internal::TensorInfo& tensor : internal::TensorsOf(problem)) {
    if (tensor.name == buffer.name) storage.strides = tensor.strides;
  }
  return storage;
}

std::vector<int64_t> DimsOf(const PlanBuffer& buffer) {
  return {buffer.dims.begin(), buffer.dims.begin() + buffer.rank};
}

const HostTensor* FindTensor(const std::vector<HostTensor>& tensors, std::string_view name) {
  const auto found = std::find_if(tensors.begin(), tensors.end(),
                                  [&](const HostTensor& tensor) { return tensor.name == name; });
  return found == tensors.end() ? nullptr : &*found;
}

std::vector<HostTensor> MakeInputs(const Problem& problem, const Plan& plan, uint64_t seed) {
  if (!internal::IsCustom(problem)) return RandomInputs(problem, seed);
  std::vector<HostTensor> inputs;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor() || buffer.role == BufferRole::kOutput) continue;
    inputs.push_back({std::string(buffer.name), buffer.type, DimsOf(buffer)});
    FillRandom(&inputs.back(), seed * 64 + inputs.size());
  }
  return inputs;
}

// Nothing says how long a custom operation's sums are, so its longest dimension stands in.
Status Compare(const Problem& problem, const HostTensor& expected, const HostTensor& actual) {
  if (!internal::IsCustom(problem)) return CompareOutputs(problem, expected, actual);
  int64_t longest = 1;
  for (const Dimension& dimension : problem.Dimensions())
    longest = std::max(longest, dimension.size);
  return CompareOutputs(longest, expected, actual);
}

// Runs the plan and reads its outputs back. Sets the fault where memory was touched that must not
// be.
Status RunGuarded(const DeviceQueue& queue, const Problem& problem, const Plan& plan,
                  size_t guard_bytes, opencl::Launcher* launcher, Execution* execution) {
  std::vector<GuardedBuffer> buffers;
  std::vector<opencl::Tensor> tensors;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor()) continue;
    const HostTensor* input = FindTensor(execution->inputs, buffer.name);
    const Storage storage = StorageOf(problem, buffer);
    PLANREG_ASSIGN(GuardedBuffer guarded,
                   GuardedBuffer::Create(queue, input ? Pack(*input, storage) : Poisoned(storage),
                                         guard_bytes, guard_bytes));
    tensors.push_back({buffer.name, guarded.memory()});
    buffers.push_back(std::move(guarded));
  }
  const Bytes poison(std::max<size_t>(plan.workspace_bytes(), 1), kGuardByte);
  PLANREG_ASSIGN(const GuardedBuffer workspace,
                 GuardedBuffer::Create(queue, poison, 0, guard_bytes));
  PLANREG_TRY(launcher->Bind(tensors, workspace.memory()));
  PLANREG_TRY(launcher->Run(queue.queue.get()));

  PLANREG_ASSIGN(const Bytes workspace_after, workspace.Read(queue));
  if (!workspace.GuardsAreIntact(workspace_after)) {
    execution->fault = {Failure::kOutOfBounds, "it wrote past the workspace"};
  }
  execution->outputs.clear();
  for (size_t i = 0; i < buffers.size(); ++i) {
    const PlanBuffer& buffer = plan.buffers()[i];
    PLANREG_ASSIGN(const Bytes after, buffers[i].Read(queue));
    const bool is_input = buffer.role == BufferRole::kInput;
    if (is_input ? after != buffers[i].initial : !buffers[i].GuardsAreIntact(after)) {
      execution->fault = {
          Failure::kOutOfBounds,
          fmt::format("it wrote {} {}", is_input ? "to its input" : "outside", buffer.name)};
    }
    if (is_input) continue;
    auto output = Unpack(std::string(buffer.name), DimsOf(buffer), StorageOf(problem, buffer),
                         std::span(after).subspan(buffers[i].offset, buffers[i].size));
    if (output.ok()) {
      execution->outputs.push_back(*std::move(output));
    } else {
      execution->fault = {Failure::kOutOfBounds, output.status().message()};
    }
  }
  return {};
}

}  // namespace

std::string_view FailureWords(Failure failure) {
  constexpr std::string_view kWords[] = {"compile error", "launch error", "wrong result",
                                         "out of bounds", "crash",        "hang",
                                         "cut short"};
  return kWords[static_cast<size_t>(failure) % std::size(kWords)];
}

Status ResolveKernel(const Selector& selector, const Problem& problem, std::string_view kernel,
                     Plan* plan) {
  const Query query{.scope = Scope::kEnumerated, .kernel = kernel};
  Candidate candidate;
  if (const Selection selection = selector.Select(problem, {&candidate, 1}, query);
      !selection.ok() || selection.ignored.kernel) {
    return {StatusCode::kNothingFits, selector.Explain(problem, query).notes.back()};
  }
  return selector.Resolve(problem, candidate, plan);
}

Status Checker::Execute(const Problem& problem, const Plan& plan, const CheckOptions& options,
                        Execution* execution) {
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (buffer.is_tensor() && !IsStorable(buffer.type)) {
      return internal::Error(StatusCode::kUnsupported, "data of type {} cannot be checked",
                             ToString(buffer.type));
    }
  }
  auto launcher = opencl::Launcher::Prepare(plan, &queue_->programs);
  if (launcher.status().code() == StatusCode::kUnsupported) return launcher.status();
  if (!launcher.ok()) {
    execution->fault = {Failure::kCompileError, launcher.status().message()};
    return {};
  }
  Status status = RunGuarded(*queue_, problem, plan, options.guard_bytes, &*launcher, execution);
  if (status.ok() && options.repeat && !execution->fault) {
    const std::vector<HostTensor> first = execution->outputs;
    status = RunGuarded(*queue_, problem, plan, options.guard_bytes, &*launcher, execution);
    for (size_t i = 0; i < first.size() && status.ok() && !execution->fault; ++i) {
      const auto bits = std::as_bytes(std::span(first[i].values));
      if (std::equal(bits.begin(), bits.end(),
                     std::as_bytes(std::span(execution->outputs[i].values)).begin()))
        continue;
      execution->fault = {Failure::kWrongResult, first[i].name + " differs between two runs"};
    }
  }
  if (status.ok() || status.code() == StatusCode::kOutOfMemory) return status;
  execution->fault = {Failure::kLaunchError, status.message()};
  return {};
}

Result<const std::vector<HostTensor>*> Checker::Reference(const Selector& selector,
                                                          const Problem& problem,
                                                          const CheckOptions& options,
                                                          const std::vector<HostTensor>& inputs) {
  constexpr size_t kMaxKeptValues = size_t{1} << 23;
  const std::string key = fmt::format("{} {}", options.seed, problem.ToString());
  if (const auto known = references_.find(key); known != references_.end()) return &known->second;
  if (reference_values_ > kMaxKeptValues) {
    references_.clear();
    reference_values_ = 0;
  }
  Execution reference;
  if (internal::IsCustom(problem)) {
    Plan plan;
    PLANREG_TRY(ResolveKernel(selector, problem, ReferenceFamilyName(problem.operation()), &plan));
    reference.inputs = inputs;
    PLANREG_TRY(Execute(problem, plan, options, &reference));
    if (reference.fault) return internal::Invalid("{}", reference.fault->message);
  } else {
    PLANREG_ASSIGN(reference.outputs, ReferenceOutputs(problem, inputs));
  }
  for (const HostTensor& output : reference.outputs) reference_values_ += output.values.size();
  return &(references_[key] = std::move(reference.outputs));
}

Result<Execution> Checker::Check(const Selector& selector, const Problem& problem, const Plan& plan,
                                 const CheckOptions& options) {
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (buffer.bytes <= queue_->device.info.max_buffer_bytes) continue;
    return internal::Error(StatusCode::kOutOfMemory,
                           "{} needs {} bytes, and the device's largest buffer has {}", buffer.name,
                           buffer.bytes, queue_->device.info.max_buffer_bytes);
  }
  Execution execution{.inputs = MakeInputs(problem, plan, options.seed)};
  PLANREG_TRY(Execute(problem, plan, options, &execution));
  if (execution.fault || !options.compare) return execution;
  PLANREG_ASSIGN(
      const auto* expected,
      internal::At("the reference", Reference(selector, problem, options, execution.inputs)));
  for (const HostTensor& tensor : *expected) {
    const HostTensor* actual = FindTensor(execution.outputs, tensor.name);
    const Status agreement = actual ? Compare(problem, tensor, *actual)
                                    : internal::Invalid("{} is missing", tensor.name);
    if (!agreement.ok()) execution.fault = {Failure::kWrongResult, agreement.message()};
  }
  return execution;
}

}  // namespace planreg::importer
