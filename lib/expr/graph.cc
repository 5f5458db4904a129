#include "lib/expr/graph.h"

#include <algorithm>
#include <bit>

namespace planreg::internal {
namespace {

Opcode CheckedForm(Opcode op) {
  if (op == Opcode::Add) return Opcode::AddIntegers;
  if (op == Opcode::Subtract) return Opcode::SubtractIntegers;
  return op == Opcode::Multiply ? Opcode::MultiplyIntegers : op;
}

bool GivesTruth(Opcode op) { return op >= Opcode::Less && op <= Opcode::Or; }

bool GivesInteger(Opcode op, Value a, Value b, Value c) {
  using enum Opcode;
  if (op == Abs) return a.is_integer;
  if (op == Min || op == Max) return a.is_integer && b.is_integer;
  if (op == Require) return b.is_integer;
  if (op == Select) return b.is_integer && c.is_integer;
  return op == Floor || op == Ceil || op == Opcode::CeilLog2 || op == Opcode::DivMagic ||
         (op >= AddIntegers && op <= Remainder) || GivesTruth(op);
}

}  // namespace

uint16_t Graph::Intern(Opcode op, uint16_t a, uint16_t b, uint16_t c) {
  const schema::Node node(op, a, b, c);
  const auto key = std::bit_cast<uint64_t>(node);
  if (const auto found = node_index_.find(key); found != node_index_.end()) return found->second;
  if (nodes_.size() == kMaxNodes) {
    overflowed_ = true;
    return 0;
  }
  nodes_.push_back(node);
  return node_index_[key] = nodes_.size() - 1;
}

uint16_t Graph::InternConstant(double value) {
  if (std::isnan(value)) value = kInvalid;  // The sign of a NaN differs between processors.
  const auto [entry, is_new] =
      constant_index_.try_emplace(std::bit_cast<uint64_t>(value), constants_.size());
  if (is_new) constants_.push_back(value);
  return entry->second;
}

const double* Graph::ConstantOf(Value value) const {
  const schema::Node& node = nodes_[value.node];
  return node.op() == Opcode::Constant ? &constants_[node.a()] : nullptr;
}

Value Graph::Constant(double value, bool is_integer) {
  return {Intern(Opcode::Constant, InternConstant(value)), is_integer, value == 0 || value == 1};
}

Value Graph::Named(Opcode op, std::string_view name, bool is_integer, uint8_t dependencies) {
  const size_t index = std::find(names_.begin(), names_.end(), name) - names_.begin();
  if (index == names_.size()) names_.emplace_back(name);
  return {Intern(op, index), is_integer, false, dependencies};
}

Value Graph::Parameter(size_t index, bool is_integer) {
  return {Intern(Opcode::Parameter, index), is_integer, false, kOnParameter};
}

Value Graph::Coefficient(size_t index, bool is_integer) {
  return {Intern(Opcode::Coefficient, index), is_integer, false, kOnCoefficient};
}

Value Graph::IsLayout(int slot, uint64_t code) {
  return {Intern(Opcode::IsLayout, slot, InternConstant(static_cast<double>(code))), true, true,
          kOnShape};
}

Value Graph::Interpolate(Value x, size_t table) {
  return {Intern(Opcode::Interpolate, x.node, table), false, false, x.dependencies};
}

size_t Graph::AddTable(schema::CurveT curve) {
  tables_.push_back(std::move(curve));
  return tables_.size() - 1;
}

bool Graph::Reads(std::string_view prefix) const {
  return std::any_of(names_.begin(), names_.end(),
                     [&](const std::string& name) { return name.starts_with(prefix); });
}

bool Graph::TestsLayout(int slot) const {
  return std::any_of(nodes_.begin(), nodes_.end(), [&](const schema::Node& node) {
    return node.op() == Opcode::IsLayout && node.a() == slot;
  });
}

Value Graph::AsTruth(Value value) {
  return value.is_truth ? value : Make(Opcode::NotEqual, value, Constant(0));
}

// Finds an operand that the operation would pass through unchanged, invalid values included.
bool Graph::Simplify(Opcode op, Value a, Value b, Value c, Value* simpler) {
  using enum Opcode;
  const auto is = [this](Value value, double number) {
    const double* constant = ConstantOf(value);
    return constant != nullptr && *constant == number;
  };
  const auto take = [simpler](Value value) {
    *simpler = value;
    return true;
  };
  if (op == Multiply || op == MultiplyIntegers || op == And) {
    if (is(a, 1)) return take(b);
    if (is(b, 1)) return take(a);
  }
  if (op == Add || op == AddIntegers || op == Or) {
    if (is(a, 0)) return take(b);
    if (is(b, 0)) return take(a);
  }
  const bool divides = op == Divide || ((op == FloorDivide || op == CeilDivide) && a.is_integer);
  if (divides && is(b, 1)) return take(a);
  if ((op == And && is(a, 0)) || (op == Or && is(a, 1))) return take(a);
  if ((op == Select || op == Require) && is(a, 1)) return take(b);
  return op == Select && is(a, 0) && take(c);
}

Value Graph::Make(Opcode op, Value a, Value b, Value c) {
  if (Arity(op) < 2) b = a;
  if (Arity(op) < 3) c = a;
  if (a.is_integer && b.is_integer) op = CheckedForm(op);
  if (op == Opcode::And || op == Opcode::Or) {
    a = AsTruth(a);
    b = AsTruth(b);
  }
  const bool is_integer = GivesInteger(op, a, b, c);
  if (ConstantOf(a) && ConstantOf(b) && (Arity(op) < 3 || ConstantOf(c))) {
    const double third = Arity(op) < 3 ? 0 : *ConstantOf(c);
    Value folded = Constant(Apply(op, *ConstantOf(a), *ConstantOf(b), third), is_integer);
    folded.is_truth |= GivesTruth(op);
    return folded;
  }
  if (Value simpler; Simplify(op, a, b, c, &simpler)) {
    simpler.is_integer = is_integer;
    return simpler;
  }
  return {Intern(op, a.node, Arity(op) > 1 ? b.node : 0, Arity(op) > 2 ? c.node : 0), is_integer,
          GivesTruth(op), static_cast<uint8_t>(a.dependencies | b.dependencies | c.dependencies)};
}

std::unique_ptr<schema::ProgramT> Graph::Finish() const {
  auto program = std::make_unique<schema::ProgramT>();
  program->nodes = nodes_;
  program->constants = constants_;
  program->names = names_;
  for (const auto& table : tables_) {
    program->tables.push_back(std::make_unique<schema::CurveT>(table));
  }
  return program;
}

}  // namespace planreg::internal
