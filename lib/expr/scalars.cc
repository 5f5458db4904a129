#include "lib/expr/scalars.h"

#include <algorithm>
#include <bit>

#include "lib/base/cpu.h"
#include "lib/problem/tensors.h"
#include "lib/problem/variables.h"

namespace planreg::internal {
namespace {

[[gnu::always_inline]] inline void RunScalars(std::span<const ScalarProgram::Instruction> section,
                                              const schema::CurveT* const* curves,
                                              const Problem& problem, double* slots) {
  for (const ScalarProgram::Instruction& step : section) {
    double& result = slots[step.slot];
    switch (step.op) {
#define PLANREG_SLOT_CASE(name)                                                \
  case Opcode::name:                                                           \
    result = Apply<Opcode::name>(slots[step.a], slots[step.b], slots[step.c]); \
    break;
      PLANREG_EACH_OPERATION(PLANREG_SLOT_CASE)
#undef PLANREG_SLOT_CASE
      case Opcode::Variable:
        result = ReadVariable(problem, step.id);
        break;
      case Opcode::IsLayout:
        result = ServesAs(problem, static_cast<Slot>(step.id),
                          Layout::FromCode(static_cast<uint64_t>(slots[step.a])));
        break;
      case Opcode::Interpolate:
        result = Interpolate(*curves[step.id], slots[step.a]);
        break;
      default:
        break;
    }
  }
}

}  // namespace

ScalarProgram::Importer::Importer(const Program& program, const DeviceFacts& device,
                                  ScalarProgram* scalars)
    : program_(program), device_(device), scalars_(scalars), slots_(program.size(), -1) {}

uint16_t ScalarProgram::Importer::Slot(uint16_t root) {
  if (slots_[root] >= 0) return slots_[root];
  // An explicit stack, since a stored program may be one long chain.
  for (std::vector<uint16_t> pending = {root}; !pending.empty();) {
    const uint16_t index = pending.back();
    const Program::Node& node = program_[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    uint16_t slots[3] = {};
    bool is_constant = Arity(node.op) > 0;
    for (int i = 0; i < Arity(node.op) && pending.back() == index; ++i) {
      if (slots_[operands[i]] < 0) {
        pending.push_back(operands[i]);
      } else {
        slots[i] = slots_[operands[i]];
        is_constant &= scalars_->is_constant_[slots[i]] != 0;
      }
    }
    if (pending.back() != index) continue;
    pending.pop_back();

    Instruction instruction{node.op, 0, slots[0], slots[1], slots[2], 0};
    const std::vector<double>& known = scalars_->initial_;
    if (node.op == Opcode::Constant) {
      slots_[index] = scalars_->Constant(node.constant);
    } else if (node.op == Opcode::DeviceFact) {
      slots_[index] = scalars_->Constant(device_[node.id]);
    } else if (is_constant && node.op != Opcode::Interpolate) {
      slots_[index] =
          scalars_->Constant(Apply(node.op, known[slots[0]], known[slots[1]], known[slots[2]]));
    } else if (node.op == Opcode::And) {
      slots_[index] = scalars_->InternAnd(slots[0], slots[1]);
    } else {
      if (node.op == Opcode::Variable) instruction.id = node.id;
      if (node.op == Opcode::IsLayout) {
        instruction.id = node.a;
        instruction.a = scalars_->Constant(node.constant);
      }
      if (node.op == Opcode::Interpolate) {
        instruction.id = scalars_->curves_.size();
        scalars_->curves_.push_back(&program_.curve(node));
      }
      slots_[index] =
          scalars_->Intern(instruction, node.dependencies & (kOnShape | kOnLaunchConstant));
    }
  }
  return slots_[root];
}

uint16_t ScalarProgram::NewSlot(double initial) {
  if (initial_.size() == kMaxSlots) {
    overflowed_ = true;
    return 0;
  }
  initial_.push_back(initial);
  is_constant_.push_back(0);
  varies_by_shape_.push_back(0);
  return initial_.size() - 1;
}

uint16_t ScalarProgram::Constant(double value) {
  const auto [entry, is_new] = constant_slots_.try_emplace(std::bit_cast<uint64_t>(value));
  if (is_new) {
    entry->second = NewSlot(value);
    is_constant_[entry->second] = 1;
  }
  return entry->second;
}

uint16_t ScalarProgram::Intern(Instruction instruction, bool varies_by_shape) {
  // An instruction has either an id or operands b and c.
  const uint64_t key = uint64_t{static_cast<uint16_t>(instruction.op)} << 48 |
                       uint64_t{instruction.a} << 32 | uint64_t{instruction.b} << 16 |
                       instruction.c | instruction.id;
  const auto [entry, is_new] = instruction_slots_.try_emplace(key);
  if (is_new) {
    instruction.slot = entry->second = NewSlot(0);
    varies_by_shape_[instruction.slot] = varies_by_shape;
    instructions_.push_back(instruction);
  }
  return entry->second;
}

// Turns (shape && trait) && trait into shape && (trait && trait), which leaves less for each shape.
uint16_t ScalarProgram::InternAnd(uint16_t a, uint16_t b) {
  if (!overflowed_ && VariesByShape(a) && !VariesByShape(b)) {
    const Instruction left = *std::partition_point(instructions_.begin(), instructions_.end(),
                                                   [a](const auto& step) { return step.slot < a; });
    if (left.op == Opcode::And && !VariesByShape(left.b)) {
      a = left.a;
      b = Join(Opcode::And, left.b, b);
    }
  }
  return Join(Opcode::And, a, b);
}

ScalarProgram::Section ScalarProgram::MakeSection(std::span<const uint16_t> slots,
                                                  const Section& earlier) const {
  std::vector<uint8_t> needed(initial_.size());
  std::vector<uint8_t> done(initial_.size());
  for (const uint16_t slot : slots) needed[slot] = 1;
  for (const Instruction& instruction : earlier) done[instruction.slot] = 1;
  Section section;
  for (auto it = instructions_.rbegin(); it != instructions_.rend(); ++it) {
    if (!needed[it->slot] || done[it->slot]) continue;
    section.push_back(*it);
    const uint16_t operands[] = {it->a, it->b, it->c};
    for (int i = 0; i < Arity(it->op); ++i) needed[operands[i]] = 1;
  }
  std::reverse(section.begin(), section.end());
  return section;
}

void ScalarProgram::Initialize(double* slots) const {
  std::copy(initial_.begin(), initial_.end(), slots);
}

void ScalarProgram::Run(const Section& section, const Problem& problem, double* slots) const {
  // With AVX2, rounding is one instruction.
  Vectorised<RunScalars>::Run(section, curves_.data(), problem, slots);
}

}  // namespace planreg::internal
