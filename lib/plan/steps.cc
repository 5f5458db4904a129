#include "lib/plan/steps.h"

#include "lib/plan/cuda_launch.h"

namespace planreg::internal {
namespace {

static_assert(static_cast<int>(schema::ArgumentKind::TensorMap) ==
              static_cast<int>(PlanArgument::Kind::kTensorMap));

int FindBinding(std::span<const PlanData::Binding> bindings, std::string_view name) {
  for (const PlanData::Binding& binding : bindings) {
    if (binding.name == name) return binding.buffer;
  }
  return -1;
}

bool FitsKind(double value, schema::ArgumentKind kind) {
  switch (kind) {
    case schema::ArgumentKind::Int:
      return value >= -0x1p31 && value < 0x1p31;
    case schema::ArgumentKind::Uint:
      return value >= 0 && value < 0x1p32;
    case schema::ArgumentKind::Long:
      return std::abs(value) < kIntegerLimit;
    default:
      return true;
  }
}

Status FillGrid(const schema::StepT& stored, const double* values, PlanStep* step) {
  for (size_t axis = 0; axis < stored.global.size(); ++axis) {
    const double global = values[stored.global[axis]];
    const double local = values[stored.local[axis]];
    if (!(local >= 1 && global >= local && global < kIntegerLimit) ||
        static_cast<size_t>(global) % static_cast<size_t>(local) != 0) {
      return Invalid("a grid of {} work-items in groups of {} is not valid", global, local);
    }
    step->global[axis] = static_cast<size_t>(global);
    step->local[axis] = static_cast<size_t>(local);
  }
  return {};
}

Status AppendArgument(const Family& family, const schema::SettingT& stored, const double* values,
                      std::span<const PlanData::Binding> bindings, PlanData* plan) {
  PlanArgument argument{static_cast<PlanArgument::Kind>(stored.kind)};
  if (stored.kind == schema::ArgumentKind::Buffer) {
    argument.buffer = FindBinding(bindings, stored.name);
  } else if (stored.kind == schema::ArgumentKind::TensorMap) {
    const schema::TensorMapT& map = *family.record.tensor_maps[stored.tensor_map];
    argument.buffer = FindBinding(bindings, stored.name);
    const uint64_t bytes = argument.buffer < 0 ? 0 : plan->buffers[argument.buffer].bytes;
    PLANREG_ASSIGN(const TensorMap resolved, At(map.name, ResolveTensorMap(map, values, bytes)));
    plan->tensor_maps.push_back(resolved);
  } else if (argument.value = values[stored.value]; !FitsKind(argument.value, stored.kind)) {
    return Invalid("argument '{}' is {}, which its type cannot hold", stored.name, argument.value);
  }
  plan->arguments.push_back(argument);
  return {};
}

Status AppendStep(const Family& family, size_t index, const double* values,
                  std::span<const PlanData::Binding> bindings, bool once, PlanData* plan) {
  const schema::StepT& stored = *family.record.steps[index];
  PlanStep step{.kernel = stored.kernel, .once = once};
  if (stored.kernel.empty()) {
    step.zeroed_buffer = FindBinding(bindings, stored.zero);
    if (step.zeroed_buffer < 0) return {};
  }
  PLANREG_TRY(FillGrid(stored, values, &step));
  if (stored.cuda) PLANREG_TRY(FillCudaLaunch(*stored.cuda, values, &step));
  step.binary =
      plan->packed->Find(plan->program_ids.emplace_back(ProgramIdOf(family, index, values)));
  PlanData::ListEnds ends{};
  for (const uint16_t source : stored.sources) {
    plan->texts.emplace_back(family.record.sources[source]->text);
  }
  ends.sources = plan->texts.size();
  for (const auto& option : stored.options) {
    if (Holds(values[option->when])) plan->texts.emplace_back(option->name);
  }
  ends.options = plan->texts.size();
  for (const auto& define : stored.defines) {
    if (!Holds(values[define->when])) continue;
    if (std::isnan(values[define->value])) return Invalid("macro {} overflows", define->name);
    plan->defines.push_back({define->name, values[define->value]});
  }
  ends.defines = plan->defines.size();
  for (const auto& argument : stored.arguments) {
    if (Holds(values[argument->when]))
      PLANREG_TRY(AppendArgument(family, *argument, values, bindings, plan));
  }
  ends.tensor_maps = plan->tensor_maps.size();
  ends.arguments = plan->arguments.size();
  plan->steps.push_back(step);
  plan->list_ends.push_back(ends);
  return {};
}

}  // namespace

Status AppendSteps(const Family& family, const double* values,
                   std::span<const PlanData::Binding> bindings, bool once, PlanData* plan) {
  for (size_t i = 0; i < family.record.steps.size(); ++i) {
    const schema::StepT& step = *family.record.steps[i];
    if (!Holds(values[step.when])) continue;
    PLANREG_TRY(At(step.kernel, AppendStep(family, i, values, bindings, once, plan)));
  }
  return {};
}

void LinkSteps(PlanData* plan) {
  PlanData::ListEnds start{};
  for (size_t i = 0; i < plan->steps.size(); ++i) {
    const PlanData::ListEnds& end = plan->list_ends[i];
    PlanStep& step = plan->steps[i];
    step.sources = std::span(plan->texts).first(end.sources).subspan(start.options);
    step.options = std::span(plan->texts).first(end.options).subspan(end.sources);
    step.defines = std::span(plan->defines).first(end.defines).subspan(start.defines);
    step.arguments = std::span(plan->arguments).first(end.arguments).subspan(start.arguments);
    step.tensor_maps =
        std::span(plan->tensor_maps).first(end.tensor_maps).subspan(start.tensor_maps);
    start = end;
  }
}

}  // namespace planreg::internal
