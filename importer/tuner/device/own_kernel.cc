#include "importer/tuner/device/own_kernel.h"

#include "importer/tuner/manifests/embedded.h"
#include "lib/base/error.h"
#include "lib/plan/resolve.h"

namespace planreg::importer {
namespace {

Plan PlanOf(const DeviceInfo& device, const OwnKernel& kernel) {
  constexpr std::string_view kBufferNames[] = {"first", "second"};
  Plan plan;
  internal::PlanData& data = PlanAccess::Of(plan);
  data.kernel = kernel.name;
  data.defines = {{"NVIDIA_VERSION", static_cast<double>(device.compute_capability)},
                  {"WIDE_OFFSETS", 1}};
  for (const std::string_view path : kernel.files) {
    for (const EmbeddedFile& file : EmbeddedFiles()) {
      if (file.path == path) data.texts.push_back(file.text);
    }
  }
  for (int i = 0; i < std::ssize(kernel.buffers); ++i) {
    data.buffers.push_back({kBufferNames[i], BufferRole::kInputOutput});
    data.arguments.push_back({.buffer = i});
  }
  for (const auto& [kind, value] : kernel.numbers) data.arguments.push_back({kind, -1, value});
  data.steps = {{.kernel = kernel.name,
                 .sources = data.texts,
                 .defines = data.defines,
                 .global = {kernel.groups * kernel.threads, 1, 1},
                 .local = {kernel.threads, 1, 1},
                 .arguments = data.arguments}};
  return plan;
}

}  // namespace

Status ShrinkToLimit(DeviceQueue* queue, OwnKernel* kernel) {
  const Plan plan = PlanOf(queue->device().info, *kernel);
  PLANREG_ASSIGN(const size_t limit, queue->ThreadLimit(plan.steps()[0]));
  for (; kernel->threads > limit; kernel->threads /= 2)
    kernel->groups *= kernel->groups > 1 ? 2 : 1;
  return {};
}

Result<std::unique_ptr<PreparedPlan>> PrepareOwnKernel(DeviceQueue* queue,
                                                       const OwnKernel& kernel) {
  PLANREG_ASSIGN(std::unique_ptr<PreparedPlan> prepared,
                 queue->Prepare(PlanOf(queue->device().info, kernel)));
  PLANREG_TRY(prepared->Bind(kernel.buffers, nullptr));
  return prepared;
}

}  // namespace planreg::importer
