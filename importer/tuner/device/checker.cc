#include "importer/tuner/device/checker.h"

#include <algorithm>

#include "importer/operations/compare.h"
#include "importer/operations/custom/custom.h"
#include "importer/operations/reference.h"
#include "importer/operations/tensors/storage.h"
#include "importer/tuner/manifests/definition.h"
#include "lib/base/error.h"
#include "lib/plan/resolve.h"
#include "lib/problem/normal.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {
namespace {

using Bytes = std::vector<std::byte>;

// A NaN in every floating-point type, so that a stray read spoils the result.
constexpr std::byte kGuardByte{0xFF};

// Device memory with a guard zone after it, and one before unless `offset` is 0.
struct GuardedBuffer {
  DeviceBuffer whole;
  DeviceBuffer inner;
  size_t offset = 0;
  size_t size = 0;
  Bytes initial;  // Guards included.

  static Result<GuardedBuffer> Create(DeviceQueue* queue, const Bytes& contents, size_t before,
                                      size_t after) {
    GuardedBuffer buffer{.offset = before, .size = contents.size()};
    buffer.initial.assign(before + contents.size() + after, kGuardByte);
    std::copy(contents.begin(), contents.end(), buffer.initial.begin() + before);
    PLANREG_ASSIGN(buffer.whole, queue->Allocate(buffer.initial.size()));
    PLANREG_TRY(queue->Write(buffer.whole, 0, buffer.initial));
    PLANREG_ASSIGN(buffer.inner,
                   before == 0 ? buffer.whole : queue->Slice(buffer.whole, before, buffer.size));
    return buffer;
  }

  Result<Bytes> Read(DeviceQueue* queue) const {
    Bytes bytes(initial.size());
    PLANREG_TRY(queue->Read(whole, 0, bytes));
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

Result<std::vector<HostTensor>> MakeInputs(const Problem& problem, const Plan& plan,
                                           uint64_t seed) {
  return internal::IsCustom(problem) ? CustomInputs(plan, seed) : RandomInputs(problem, seed);
}

// Nothing says how long a custom operation's sums are, so its longest dimension stands in.
Status Compare(const Problem& problem, const Plan& plan, const HostTensor& expected,
               const HostTensor& actual) {
  const internal::PlanData& data = PlanAccess::Of(plan);
  const Tolerance stated = {data.absolute_tolerance, data.relative_tolerance};
  if (!internal::IsCustom(problem)) return CompareOutputs(problem, expected, actual, stated);
  int64_t longest = 1;
  for (const Dimension& dimension : problem.Dimensions()) {
    if (dimension.size <= INT32_MAX) longest = std::max(longest, dimension.size);
  }
  return CompareOutputs(longest, expected, actual, stated);
}

// Runs the plan and reads its outputs back. Sets the fault where memory was touched that must not
// be.
Status RunGuarded(DeviceQueue* queue, const Problem& problem, const Plan& plan, size_t guard_bytes,
                  PreparedPlan* prepared, Execution* execution) {
  std::vector<GuardedBuffer> buffers;
  std::vector<DeviceBuffer> tensors;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor()) continue;
    const HostTensor* input = FindTensor(execution->inputs, buffer.name);
    const Storage storage = StorageOf(problem, buffer);
    PLANREG_ASSIGN(GuardedBuffer guarded,
                   GuardedBuffer::Create(queue, input ? Pack(*input, storage) : Poisoned(storage),
                                         guard_bytes, guard_bytes));
    tensors.push_back(guarded.inner);
    buffers.push_back(std::move(guarded));
  }
  const Bytes poison(std::max<size_t>(plan.workspace_bytes(), 1), kGuardByte);
  PLANREG_ASSIGN(const GuardedBuffer workspace,
                 GuardedBuffer::Create(queue, poison, 0, guard_bytes));
  PLANREG_TRY(prepared->Bind(tensors, workspace.inner));
  PLANREG_TRY(prepared->Run(nullptr));

  PLANREG_ASSIGN(const Bytes workspace_after, workspace.Read(queue));
  if (!workspace.GuardsAreIntact(workspace_after)) {
    execution->fault = {Failure::kOutOfBounds, "it wrote past the workspace"};
  }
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

// The first line of a message is all that tables show, so the compiler's first error goes there.
// What precedes it in the log is left out, since a long run of warnings could crowd it out.
Fault CompileFault(const std::string& message) {
  const size_t log = message.find('\n');
  if (log == message.npos) return {Failure::kCompileError, message};
  const size_t error = message.find("error", log);
  const size_t line = error == message.npos ? log : message.rfind('\n', error);
  return {Failure::kCompileError, message.substr(0, log) + ": " + message.substr(line + 1)};
}

// Compiles the plan's kernels. One that cannot run as planned is a fault.
Result<std::optional<Fault>> FindFaultInSteps(DeviceQueue* queue, const Plan& plan) {
  for (const PlanStep& step : plan.steps()) {
    if (step.kernel.empty()) continue;
    const Result<size_t> limit = internal::At(step.kernel, queue->ThreadLimit(step));
    if (IsNoFaultOfTheKernel(limit.status())) return limit.status();
    if (!limit.ok()) return {CompileFault(limit.status().message())};
    const size_t threads = step.local[0] * step.local[1] * step.local[2];
    if (threads <= *limit) continue;
    return {
        Fault{Failure::kLaunchError,
              fmt::format("{}: it needs {} threads in a work-group, and the driver allows it {}",
                          step.kernel, threads, *limit),
              *limit}};
  }
  return std::optional<Fault>();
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
  PLANREG_ASSIGN(execution->fault, FindFaultInSteps(queue_, plan));
  if (execution->fault) return {};
  const auto prepared = queue_->Prepare(plan);
  if (IsNoFaultOfTheKernel(prepared.status())) return prepared.status();
  if (!prepared.ok()) {
    execution->fault = CompileFault(prepared.status().message());
    return {};
  }
  Status status =
      RunGuarded(queue_, problem, plan, options.guard_bytes, prepared->get(), execution);
  if (status.ok() || IsNoFaultOfTheKernel(status)) return status;
  execution->fault = {Failure::kLaunchError, status.message()};
  return {};
}

Result<const std::vector<HostTensor>*> Checker::Reference(const Selector& selector,
                                                          const Problem& problem,
                                                          const Plan& checked,
                                                          const CheckOptions& options,
                                                          const std::vector<HostTensor>& inputs) {
  constexpr size_t kMaxKeptValues = size_t{1} << 23;
  std::string key = fmt::format("{} {}", options.seed, problem.ToString());
  // Two families of one operation may state different ranges.
  for (const auto& [buffer, low, high] : PlanAccess::Of(checked).input_ranges)
    key += fmt::format(" {} {} {}", buffer, low, high);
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
    if (buffer.bytes <= queue_->device().info.max_buffer_bytes) continue;
    return internal::Error(StatusCode::kOutOfMemory,
                           "{} needs {} bytes, and the device's largest buffer has {}", buffer.name,
                           buffer.bytes, queue_->device().info.max_buffer_bytes);
  }
  Execution execution;
  PLANREG_ASSIGN(execution.inputs, MakeInputs(problem, plan, options.seed));
  PLANREG_TRY(Execute(problem, plan, options, &execution));
  if (execution.fault || !options.compare) return execution;
  PLANREG_ASSIGN(
      const auto* expected,
      internal::At("the reference", Reference(selector, problem, plan, options, execution.inputs)));
  for (const HostTensor& tensor : *expected) {
    const HostTensor* actual = FindTensor(execution.outputs, tensor.name);
    const Status agreement = actual ? Compare(problem, plan, tensor, *actual)
                                    : internal::Invalid("{} is missing", tensor.name);
    if (!agreement.ok()) execution.fault = {Failure::kWrongResult, agreement.message()};
  }
  return execution;
}

}  // namespace planreg::importer
