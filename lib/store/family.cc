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

Status AppendMapNodes(const schema::TensorMapT& map, std::vector<uint16_t>* nodes) {
  const size_t rank = map.sizes.size();
  const size_t corners = map.lower_corner.size();
  if (rank < 1 || rank > 5 || map.strides_bytes.size() != rank - 1 ||
      map.box.size() != (corners > 0 ? 2 : rank) || (corners > 0 && corners + 2 != rank) ||
      map.upper_corner.size() != corners ||
      (!map.element_strides.empty() && map.element_strides.size() != rank)) {
    return Invalid(
        "tensor map '{}' needs 1 to 5 sizes, one stride fewer, and as many element strides or "
        "none; "
        "then a box of as many sizes or, for im2col, a box of two and two corners with two fewer",
        map.name);
  }
  nodes->insert(nodes->end(),
                {map.element_bytes, map.swizzle_bytes, map.l2_promotion_bytes, map.rounds_to_tf32});
  for (const auto* list : {&map.sizes, &map.strides_bytes, &map.box, &map.element_strides,
                           &map.lower_corner, &map.upper_corner}) {
    AppendNodes(*list, nodes);
  }
  return {};
}

std::vector<uint16_t> ProgramNodes(const schema::FamilyT& record) {
  std::vector<uint16_t> nodes;
  for (const auto& step : record.steps) {
    nodes.push_back(step->when);
    for (const auto* list : {&step->defines, &step->options}) {
      for (const auto& setting : *list) nodes.insert(nodes.end(), {setting->value, setting->when});
    }
  }
  return nodes;
}

bool IsPairOrEmpty(const std::vector<uint16_t>& nodes) {
  return nodes.empty() || nodes.size() == 2;
}

Result<std::vector<uint16_t>> PlanNodes(const schema::FamilyT& record) {
  std::vector<uint16_t> nodes = NodesOf(record.layouts);
  AppendNodes(NodesOf(record.scratch), &nodes);
  nodes.push_back(record.fits);
  if (!IsPairOrEmpty(record.tolerance)) return BadFamily("its tolerance is malformed");
  AppendNodes(record.tolerance, &nodes);
  for (const auto& tensor : record.tensors) {
    if (tensor->shape.size() > kMaxRank) return BadFamily("a tensor has too many dimensions");
    nodes.push_back(tensor->type);
    AppendNodes(tensor->shape, &nodes);
    if (!IsPairOrEmpty(tensor->range)) return BadFamily("a range is malformed");
    AppendNodes(tensor->range, &nodes);
  }
  if (record.api > schema::Api::MAX) return BadFamily("its API is unknown");
  for (const auto& map : record.tensor_maps) {
    const Status status = AppendMapNodes(*map, &nodes);
    if (!status.ok()) return BadFamily(status.message());
  }
  for (const auto& step : record.steps) {
    if (const auto& cuda = step->cuda) {
      if (cuda->cluster.size() > 3) return BadFamily("a step's cluster has more than 3 sizes");
      nodes.insert(nodes.end(), {cuda->shared_bytes, cuda->is_dependent});
      AppendNodes(cuda->cluster, &nodes);
    }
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
        if (setting->kind == schema::ArgumentKind::TensorMap &&
            (!step->cuda || setting->tensor_map >= record.tensor_maps.size())) {
          return BadFamily("a tensor map is missing");
        }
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
  std::vector<uint16_t> program_slice = program.Slice(ProgramNodes(record));
  const bool knows_matrices =
      record.is_external || std::ranges::any_of(record.values, [](const auto& value) {
        return value->text.find("per_matrix") != std::string::npos;
      });
  return Family{std::move(record),        std::move(program),
                std::move(plan_slice),    std::move(constraints_slice),
                std::move(program_slice), knows_matrices};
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
