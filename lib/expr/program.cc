#include "lib/expr/program.h"

#include <algorithm>
#include <bit>

#include "lib/base/error.h"
#include "lib/problem/layout.h"
#include "lib/problem/tensors.h"

namespace planreg::internal {
namespace {

Status BadProgram(std::string_view cause) {
  return Error(StatusCode::kDamaged, "invalid expression: {}", cause);
}

// Looks up what a node with no operands reads.
Status BindLeaf(const schema::ProgramT& stored, std::string_view signature, Program::Node* node) {
  if (node->op == Opcode::Constant || node->op == Opcode::IsLayout) {
    const size_t index = node->op == Opcode::Constant ? node->a : node->b;
    if (index >= stored.constants.size()) return BadProgram("a constant is missing");
    node->constant = stored.constants[index];
    if (node->op == Opcode::Constant) return {};
    if (node->a >= kSlotCount || !IsKernelLayoutCode(node->constant)) {
      return BadProgram("a layout is malformed");
    }
    node->dependencies = kOnShape;
    return {};
  }
  if (node->a >= stored.names.size()) return BadProgram("a name is missing");
  const std::string& name = stored.names[node->a];
  if (node->op == Opcode::DeviceFact) {
    const auto fact = FindDeviceFact(name);
    if (!fact) return BadProgram("unknown device fact " + name);
    node->id = *fact;
    node->dependencies = kOnDevice;
    return {};
  }
  const auto variable = FindVariable(signature, name);
  if (!variable) return BadProgram("unknown variable " + name);
  node->id = variable->id;
  node->dependencies = DependencyOf(*variable);
  return {};
}

}  // namespace

bool IsValidCurve(const schema::CurveT& curve) {
  const auto finite = [](double value) { return std::isfinite(value); };
  return !curve.x.empty() && curve.x.size() == curve.y.size() &&
         std::all_of(curve.x.begin(), curve.x.end(), finite) &&
         std::all_of(curve.y.begin(), curve.y.end(), finite) &&
         std::adjacent_find(curve.x.begin(), curve.x.end(), std::greater_equal()) == curve.x.end();
}

bool IsKernelLayoutCode(double value) {
  return value > 0 && value < kIntegerLimit &&
         IsKernelLayout(Layout::FromCode(static_cast<uint64_t>(value)));
}

uint8_t DependencyOf(const Variable& variable) {
  if (variable.is_requirement) return kOnRequirement;
  if (variable.is_launch_constant) return kOnLaunchConstant;
  return variable.is_trait ? kOnTrait : kOnShape;
}

double Interpolate(const schema::CurveT& curve, double x) {
  if (std::isnan(x)) return x;
  if (x <= curve.x.front()) return curve.y.front();
  if (x >= curve.x.back()) return curve.y.back();
  const size_t high = std::upper_bound(curve.x.begin(), curve.x.end(), x) - curve.x.begin();
  const double share = (x - curve.x[high - 1]) / (curve.x[high] - curve.x[high - 1]);
  return curve.y[high - 1] + share * (curve.y[high] - curve.y[high - 1]);
}

Result<Program> Program::Load(const schema::ProgramT& stored, std::string_view signature,
                              size_t parameter_count, size_t coefficient_count) {
  if (stored.nodes.size() > kMaxNodes) return BadProgram("too many operations");
  Program program;
  program.names_ = stored.names;
  for (const auto& curve : stored.tables) {
    if (!IsValidCurve(*curve)) return BadProgram("a table is malformed");
    program.curves_.push_back(*curve);
  }
  program.nodes_.reserve(stored.nodes.size());
  for (const schema::Node& raw : stored.nodes) {
    Node node{raw.op(), raw.a(), raw.b(), raw.c()};
    if (node.op > Opcode::MAX) return BadProgram("unknown operation");
    const uint16_t operands[] = {node.a, node.b, node.c};
    for (int i = 0; i < Arity(node.op); ++i) {
      if (operands[i] >= program.size()) return BadProgram("an operand comes after its use");
      node.dependencies |= program[operands[i]].dependencies;
    }
    if (node.op == Opcode::Parameter) {
      if (node.a >= parameter_count) return BadProgram("a parameter is missing");
      node.dependencies = kOnParameter;
    } else if (node.op == Opcode::Coefficient) {
      if (node.a >= coefficient_count) return BadProgram("a coefficient is missing");
      node.dependencies = kOnCoefficient;
    } else if (node.op == Opcode::Interpolate) {
      if (node.b >= program.curves_.size()) return BadProgram("a table is missing");
    } else if (Arity(node.op) == 0) {
      PLANREG_TRY(BindLeaf(stored, signature, &node));
    }
    program.nodes_.push_back(node);
  }
  return program;
}

std::vector<uint16_t> Program::Slice(std::span<const uint16_t> roots) const {
  // A bit for each node, so that those which are not needed are passed 64 at a time.
  uint64_t needed[kMaxNodes / 64] = {};
  const auto need = [&needed](uint16_t node) { needed[node / 64] |= uint64_t{1} << node % 64; };
  for (const uint16_t root : roots) need(root);
  std::vector<uint16_t> slice;
  for (size_t word = std::size(needed); word-- > 0;) {
    while (needed[word] != 0) {
      const size_t bit = 63 - std::countl_zero(needed[word]);
      needed[word] ^= uint64_t{1} << bit;
      const Node& node = nodes_[slice.emplace_back(word * 64 + bit)];
      if (Arity(node.op) > 0) need(node.a);
      if (Arity(node.op) > 1) need(node.b);
      if (Arity(node.op) > 2) need(node.c);
    }
  }
  std::reverse(slice.begin(), slice.end());
  return slice;
}

[[gnu::always_inline]] inline double Program::Compute(const Node& node, const Inputs& inputs,
                                                      const double* values) const {
  switch (node.op) {
#define PLANREG_NODE_CASE(name)                                                              \
  case Opcode::name:                                                                         \
    return Apply<Opcode::name>(values[node.a], Arity(Opcode::name) > 1 ? values[node.b] : 0, \
                               Arity(Opcode::name) > 2 ? values[node.c] : 0);
    PLANREG_EACH_OPERATION(PLANREG_NODE_CASE)
#undef PLANREG_NODE_CASE
    case Opcode::Constant:
      return node.constant;
    case Opcode::Variable:
      return ReadVariable(*inputs.problem, node.id);
    case Opcode::DeviceFact:
      return (*inputs.device)[node.id];
    case Opcode::Parameter:
      return inputs.parameters[node.a];
    case Opcode::Coefficient:
      return inputs.coefficients.empty() ? 1 : inputs.coefficients[node.a];
    case Opcode::IsLayout:
      return ServesAs(*inputs.problem, static_cast<Slot>(node.a),
                      Layout::FromCode(static_cast<uint64_t>(node.constant)));
    case Opcode::Interpolate:
      return Interpolate(curve(node), values[node.a]);
    default:
      return kInvalid;
  }
}

void Program::Evaluate(std::span<const uint16_t> slice, const Inputs& inputs,
                       double* values) const {
  for (const uint16_t index : slice) values[index] = Compute(nodes_[index], inputs, values);
}

void Program::EvaluateAll(const Inputs& inputs, double* values) const {
  for (size_t i = 0; i < size(); ++i) values[i] = Compute(nodes_[i], inputs, values);
}

double Program::EvaluateOne(uint16_t node, const Inputs& inputs) const {
  std::vector<double> values(node + 1);
  Evaluate(Slice({&node, 1}), inputs, values.data());
  return values[node];
}

}  // namespace planreg::internal
