#include "lib/store/family.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/model/residual.h"
#include "lib/problem/tensors.h"

namespace planreg::internal {
namespace {

Status BadFamily(std::string_view cause) { return Error(StatusCode::kDamaged, "{}", cause); }

void AppendNodes(const std::vector<uint16_t>& more, std::vector<uint16_t>* nodes) {
  nodes->insert(nodes->end(), more.begin(), more.end());
}

Result<std::vector<uint16_t>> PlanNodes(const schema::FamilyT& record) {
  std::vector<uint16_t> nodes = NodesOf(record.layouts);
  AppendNodes(NodesOf(record.scratch), &nodes);
  nodes.push_back(record.fits);
  for (const auto& tensor : record.tensors) {
    if (tensor->shape.size() > kMaxRank) return BadFamily("a tensor has too many dimensions");
    nodes.push_back(tensor->type);
    AppendNodes(tensor->shape, &nodes);
  }
  for (const auto& step : record.steps) {
    if (step->global.size() > 3 || step->local.size() != step->global.size()) {
      return BadFamily("a step's grid is malformed");
    }
    for (const uint16_t source : step->sources) {
      if (source >= record.sources.size()) return BadFamily("a step's source is missing");
    }
    nodes.push_back(step->when);
    AppendNodes(step->global, &nodes);
    AppendNodes(step->local, &nodes);
    for (const auto* list : {&step->defines, &step->options, &step->arguments}) {
      for (const auto& setting : *list) {
        if (setting->kind > schema::ArgumentKind::MAX) return BadFamily("unknown kind of argument");
        nodes.insert(nodes.end(), {setting->value, setting->when});
      }
    }
  }
  return nodes;
}

}  // namespace

std::vector<uint16_t> NodesOf(const std::vector<std::unique_ptr<schema::ExpressionT>>& list) {
  std::vector<uint16_t> nodes;
  nodes.reserve(list.size());
  for (const auto& expression : list) nodes.push_back(expression->node);
  return nodes;
}

Result<Family> Family::Load(schema::FamilyT record) {
  if (!record.program) return BadFamily("its program is missing");
  if (record.layouts.size() != kSlotCount) return BadFamily("its layouts are malformed");
  if (record.features.size() > kMaxFeatures) return BadFamily("it has too many features");
  if (record.coefficient_count <= record.terms.size()) return BadFamily("its terms lack weights");
  PLANREG_ASSIGN(Program program,
                 Program::Load(*record.program, record.signature, record.parameters.size(),
                               record.coefficient_count));
  PLANREG_ASSIGN(const std::vector<uint16_t> plan_nodes, PlanNodes(record));

  std::vector<uint16_t> nodes = plan_nodes;
  nodes.insert(nodes.end(), {record.time_ns, record.launches, record.workspace_bytes,
                             record.deterministic, record.exact_only, record.cost_ns});
  for (const auto* list : {&record.values, &record.constraints, &record.reqs, &record.terms,
                           &record.features, &record.range, &record.explain}) {
    AppendNodes(NodesOf(*list), &nodes);
  }
  if (*std::max_element(nodes.begin(), nodes.end()) >= program.size()) {
    return BadFamily("an expression is missing");
  }
  const auto depends = [&](uint16_t node, uint8_t on) { return program[node].dependencies & on; };
  if (depends(record.exact_only, kOnProblem) ||
      std::any_of(record.range.begin(), record.range.end(),
                  [&](const auto& range) { return depends(range->node, kOnDescriptor); })) {
    return BadFamily("an expression reads what it may not");
  }
  std::vector<uint16_t> plan_slice = program.Slice(plan_nodes);
  std::vector<uint16_t> constraints_slice = program.Slice(NodesOf(record.constraints));
  return Family{std::move(record), std::move(program), std::move(plan_slice),
                std::move(constraints_slice)};
}

const schema::ExpressionT* FindBrokenConstraint(const Family& family, const Inputs& inputs) {
  std::vector<double> values(family.program.size());
  family.program.Evaluate(family.constraints_slice, inputs, values.data());
  for (const auto& constraint : family.record.constraints) {
    if (!Holds(values[constraint->node])) return constraint.get();
  }
  return nullptr;
}

const schema::ExpressionT* Family::FindValue(std::string_view name) const {
  for (const auto& value : record.values) {
    if (value->name == name) return value.get();
  }
  return nullptr;
}

}  // namespace planreg::internal
