#include "lib/expr/columns.h"

#include <algorithm>

#include "lib/base/cpu.h"
#include "lib/base/error.h"

namespace planreg::internal {
namespace {

bool VariesByLane(const Program::Node& node) { return (node.dependencies & kOnDescriptor) != 0; }
bool IsMixed(const Program::Node& node) {
  return VariesByLane(node) && (node.dependencies & kOnProblem) != 0;
}

// The roots and operands that are not themselves mixed: what a column program takes as given.
std::vector<uint16_t> Frontier(const Program& program, std::span<const uint16_t> roots) {
  std::vector<uint16_t> frontier(roots.begin(), roots.end());
  for (const uint16_t index : program.Slice(roots)) {
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    if (IsMixed(node)) frontier.insert(frontier.end(), operands, operands + Arity(node.op));
  }
  std::erase_if(frontier, [&](uint16_t index) { return IsMixed(program[index]); });
  std::sort(frontier.begin(), frontier.end());
  frontier.erase(std::unique(frontier.begin(), frontier.end()), frontier.end());
  return frontier;
}

template <Opcode kOp>
[[gnu::always_inline]] inline void ApplyToBlock(double* __restrict out, const double* __restrict a,
                                                const double* __restrict b,
                                                const double* __restrict c) {
#pragma omp simd
  for (size_t i = 0; i < kBlockLanes; ++i) out[i] = Apply<kOp>(a[i], b[i], c[i]);
}

[[gnu::always_inline]] inline void ExecuteColumns(
    std::span<const ColumnProgram::Instruction> instructions, const Column* operands,
    size_t blocks) {
  for (const ColumnProgram::Instruction& instruction : instructions) {
    auto* out = const_cast<double*>(operands[instruction.result].values);
    const Column a = operands[instruction.operands[0]];
    const Column b = operands[instruction.operands[1]];
    const Column c = operands[instruction.operands[2]];
    switch (instruction.op) {
#define PLANREG_COLUMN_CASE(name)                                                            \
  case Opcode::name:                                                                         \
    for (size_t i = 0; i < blocks; ++i) {                                                    \
      ApplyToBlock<Opcode::name>(out + i * kBlockLanes, a.block(i), b.block(i), c.block(i)); \
    }                                                                                        \
    break;
      PLANREG_EACH_OPERATION(PLANREG_COLUMN_CASE)
#undef PLANREG_COLUMN_CASE
      default:
        for (size_t i = 0; i < blocks * kBlockLanes; ++i) {
          out[i] = Interpolate(*instruction.curve, a[i]);
        }
    }
  }
}

PLANREG_AVX2 void ExecuteColumnsWithAvx2(std::span<const ColumnProgram::Instruction> instructions,
                                         const Column* operands, size_t blocks) {
  ExecuteColumns(instructions, operands, blocks);
}

}  // namespace

LaneTable::LaneTable(const Program& program, std::span<const uint16_t> roots,
                     std::span<const Inputs> lanes)
    : offsets_(program.size()) {
  std::vector<uint16_t> nodes = Frontier(program, roots);
  std::erase_if(nodes, [&](uint16_t index) { return !VariesByLane(program[index]); });
  const size_t height = RoundUpToBlock(lanes.size());
  for (size_t i = 0; i < nodes.size(); ++i) offsets_[nodes[i]] = i * height;
  values_.assign(nodes.size() * height, kInvalid);

  const std::vector<uint16_t> slice = program.Slice(nodes);
  std::vector<double> values(program.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    program.Evaluate(slice, lanes[lane], values.data());
    for (const uint16_t node : nodes) values_[offsets_[node] + lane] = values[node];
  }
}

Result<ColumnProgram> ColumnProgram::Create(const Program& program, std::span<const uint16_t> roots,
                                            const LaneTable& table,
                                            ScalarProgram::Importer* scalars) {
  ColumnProgram columns;
  std::vector<uint16_t> operand_of(program.size());
  const std::vector<uint16_t> frontier = Frontier(program, roots);
  for (const uint16_t node : frontier) {
    if (VariesByLane(program[node])) continue;
    operand_of[node] = columns.scalar_slots_.size();
    columns.scalar_slots_.push_back(scalars->Slot(node));
  }
  for (const uint16_t node : frontier) {
    if (!VariesByLane(program[node])) continue;
    operand_of[node] = columns.scalar_slots_.size() + columns.table_columns_.size();
    columns.table_columns_.push_back(table.column(node));
  }

  std::vector<uint16_t> mixed = program.Slice(roots);
  std::erase_if(mixed, [&](uint16_t index) { return !IsMixed(program[index]); });
  std::vector<int> uses_left(program.size());
  for (const uint16_t root : roots) ++uses_left[root];
  for (const uint16_t index : mixed) {
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    for (int i = 0; i < Arity(node.op); ++i) ++uses_left[operands[i]];
  }

  std::vector<uint16_t> free_registers;
  for (const uint16_t index : mixed) {
    // The result is placed before its operands are freed, so that it never overlaps them.
    if (free_registers.empty())
      free_registers.push_back(frontier.size() + columns.register_count_++);
    operand_of[index] = free_registers.back();
    free_registers.pop_back();
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    Instruction instruction{node.op, operand_of[index], {}, nullptr};
    if (node.op == Opcode::Interpolate) instruction.curve = &program.curve(node);
    for (int i = 0; i < Arity(node.op); ++i) {
      instruction.operands[i] = operand_of[operands[i]];
      if (--uses_left[operands[i]] == 0 && IsMixed(program[operands[i]])) {
        free_registers.push_back(operand_of[operands[i]]);
      }
    }
    columns.instructions_.push_back(instruction);
  }
  if (frontier.size() + columns.register_count_ > kMaxOperands) {
    return Error(StatusCode::kLimitExceeded, "its reqs and costs need more than {} values at once",
                 kMaxOperands);
  }
  for (const uint16_t root : roots) columns.results_.push_back(operand_of[root]);
  const size_t free_blocks = kMemoryValues / kBlockLanes - columns.scalar_slots_.size();
  columns.max_lanes_ = free_blocks / std::max<size_t>(columns.register_count_, 1) * kBlockLanes;
  return columns;
}

double* ColumnProgram::LoadScalars(const double* scalars, Memory* memory) const {
  double* next = memory->values;
  for (size_t i = 0; i < scalar_slots_.size(); ++i, next += kBlockLanes) {
    std::fill_n(next, kBlockLanes, scalars[scalar_slots_[i]]);
    memory->operands[i] = {next, 0};
  }
  return next;
}

void ColumnProgram::Execute(double* registers, size_t blocks, Memory* memory) const {
  Column* operands = memory->operands + scalar_slots_.size() + table_columns_.size();
  for (size_t i = 0; i < register_count_; ++i) {
    operands[i] = {registers + i * blocks * kBlockLanes, kBlockLanes};
  }
  if (HasAvx2()) {
    ExecuteColumnsWithAvx2(instructions_, memory->operands, blocks);
  } else {
    ExecuteColumns(instructions_, memory->operands, blocks);
  }
}

void ColumnProgram::Run(const double* scalars, size_t first, size_t count, Memory* memory) const {
  double* registers = LoadScalars(scalars, memory);
  Column* operand = memory->operands + scalar_slots_.size();
  for (const double* column : table_columns_) *operand++ = {column + first, kBlockLanes};
  Execute(registers, RoundUpToBlock(count) / kBlockLanes, memory);
}

void ColumnProgram::RunGathered(const double* scalars, const uint32_t lanes[kBlockLanes],
                                Memory* memory) const {
  double* next = LoadScalars(scalars, memory);
  Column* operand = memory->operands + scalar_slots_.size();
  for (const double* column : table_columns_) {
    for (size_t i = 0; i < kBlockLanes; ++i) next[i] = column[lanes[i]];
    *operand++ = {next, 0};
    next += kBlockLanes;
  }
  Execute(next, 1, memory);
}

}  // namespace planreg::internal
