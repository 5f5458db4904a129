#include "lib/api/c/plans.h"

#include <algorithm>
#include <bit>

#include "lib/api/c/selectors.h"
#include "lib/plan/build_options.h"

namespace planreg::c {
namespace {

static_assert(Mirrors(PLANREG_BUFFER_CONSTANT, BufferRole::kConstant) &&
              Mirrors(PLANREG_ARGUMENT_TENSOR_MAP, PlanArgument::Kind::kTensorMap) &&
              Mirrors(PLANREG_API_CUDA, Api::kCuda) &&
              offsetof(planreg_tensor_map, span_bytes) == offsetof(TensorMap, span_bytes));

planreg_buffer ViewBuffer(const PlanBuffer& buffer) {
  planreg_buffer view{.name = Terminated(buffer.name),
                      .role = static_cast<planreg_buffer_role>(buffer.role),
                      .bytes = buffer.bytes,
                      .workspace_offset = buffer.workspace_offset,
                      .type = static_cast<planreg_type>(buffer.type),
                      .rank = buffer.rank,
                      .layout = buffer.layout.code()};
  std::copy(buffer.dims.begin(), buffer.dims.end(), view.dims);
  return view;
}

planreg_step ViewStep(const PlanStep& step, planreg_plan::StepLists* lists) {
  lists->sources.clear();
  for (const std::string_view source : step.sources) {
    lists->sources.push_back(Terminated(source));
    lists->sources.push_back("\n");  // A file may end without one.
  }
  lists->arguments.clear();
  for (const PlanArgument& argument : step.arguments) {
    lists->arguments.push_back(
        {static_cast<planreg_argument_kind>(argument.kind), argument.buffer, argument.value});
  }
  lists->tensor_maps.clear();
  for (const TensorMap& map : step.tensor_maps) {
    lists->tensor_maps.push_back(std::bit_cast<planreg_tensor_map>(map));
  }
  internal::WriteBuildOptions(step, &lists->build_options);
  return {.kernel = Terminated(step.kernel),
          .zeroed_buffer = step.zeroed_buffer,
          .once = step.once,
          .sources = lists->sources.data(),
          .source_count = lists->sources.size(),
          .build_options = lists->build_options.c_str(),
          .global = {step.global[0], step.global[1], step.global[2]},
          .local = {step.local[0], step.local[1], step.local[2]},
          .arguments = lists->arguments.data(),
          .argument_count = lists->arguments.size(),
          .binary = step.binary.empty() ? nullptr : step.binary.data(),
          .binary_size = step.binary.size(),
          .api = static_cast<planreg_api>(step.api),
          .is_dependent = step.is_dependent,
          .shared_bytes = step.shared_bytes,
          .cluster = {step.cluster[0], step.cluster[1], step.cluster[2]},
          .tensor_maps = lists->tensor_maps.data(),
          .tensor_map_count = lists->tensor_maps.size()};
}

void FillViews(planreg_plan* plan) {
  plan->parameters.clear();
  for (const Parameter& parameter : plan->value.parameters()) {
    plan->parameters.push_back({Terminated(parameter.name), parameter.value});
  }
  plan->buffers.clear();
  for (const PlanBuffer& buffer : plan->value.buffers()) {
    plan->buffers.push_back(ViewBuffer(buffer));
  }
  plan->steps.clear();
  plan->lists.resize(std::max(plan->lists.size(), plan->value.steps().size()));
  for (const PlanStep& step : plan->value.steps()) {
    plan->steps.push_back(ViewStep(step, &plan->lists[plan->steps.size()]));
  }
}

bool IsFilled(const planreg_plan* plan) { return plan && plan->is_filled; }

}  // namespace
}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

planreg_status planreg_plan_create(planreg_plan** plan, planreg_error** error) {
  return Produce(plan, "plan", error, [] { return Result(new planreg_plan); });
}

void planreg_plan_destroy(planreg_plan* plan) { delete plan; }

planreg_status planreg_resolve(const planreg_selector* selector, const planreg_problem* problem,
                               const planreg_candidate* candidate, planreg_plan* plan,
                               planreg_error** error) {
  return Guard(error, [&]() -> Status {
    PLANREG_REQUIRE(plan);
    plan->is_filled = false;
    PLANREG_REQUIRE(selector);
    PLANREG_TRY(CheckFilled(problem));
    PLANREG_REQUIRE(candidate);
    const Candidate chosen{.kernel = OrEmpty(candidate->kernel), .handle = candidate->handle};
    PLANREG_TRY(selector->value.Resolve(*problem->value, chosen, &plan->value));
    FillViews(plan);
    plan->is_filled = true;
    return {};
  });
}

const char* planreg_plan_kernel(const planreg_plan* plan) {
  return IsFilled(plan) ? Terminated(plan->value.kernel()) : "";
}

const char* planreg_plan_family(const planreg_plan* plan) {
  return IsFilled(plan) ? Terminated(plan->value.family()) : "";
}

uint64_t planreg_plan_workspace_bytes(const planreg_plan* plan) {
  return IsFilled(plan) ? plan->value.workspace_bytes() : 0;
}

const void* planreg_plan_payload(const planreg_plan* plan, size_t* size) {
  const auto payload = IsFilled(plan) ? plan->value.payload() : std::span<const std::byte>();
  if (size) *size = payload.size();
  return payload.empty() ? nullptr : payload.data();
}

const planreg_parameter* planreg_plan_parameter(const planreg_plan* plan, size_t index) {
  return IsFilled(plan) ? ItemAt(plan->parameters, index) : nullptr;
}

const planreg_buffer* planreg_plan_buffer(const planreg_plan* plan, size_t index) {
  return IsFilled(plan) ? ItemAt(plan->buffers, index) : nullptr;
}

const planreg_step* planreg_plan_step(const planreg_plan* plan, size_t index) {
  return IsFilled(plan) ? ItemAt(plan->steps, index) : nullptr;
}
