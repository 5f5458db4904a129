// A node of a program is one of three kinds. One that is the same for all descriptors is a scalar,
// computed once for each lookup. One that is the same for all problems is a column of the lane
// table, computed when the registry is opened. The rest become the instructions here.
#include "lib/expr/columns.h"

#include <algorithm>

#include "lib/base/cpu.h"
#include "lib/base/error.h"
#include "lib/base/vectors.h"

namespace planreg::internal {
namespace {

bool DependsOnDescriptor(const Program::Node& node) {
  return (node.dependencies & kOnDescriptor) != 0;
}
bool NeedsInstruction(const Program::Node& node) {
  return DependsOnDescriptor(node) && (node.dependencies & kOnProblem) != 0;
}

// The scalars and table columns that the instructions for `roots` read.
std::vector<uint16_t> InputNodes(const Program& program, std::span<const uint16_t> roots) {
  std::vector<uint16_t> inputs(roots.begin(), roots.end());
  for (const uint16_t index : program.Slice(roots)) {
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    if (NeedsInstruction(node)) inputs.insert(inputs.end(), operands, operands + Arity(node.op));
  }
  std::erase_if(inputs, [&](uint16_t index) { return NeedsInstruction(program[index]); });
  std::sort(inputs.begin(), inputs.end());
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  return inputs;
}

// How often each node is a root or an operand of a `computed` node.
std::vector<int> CountUses(const Program& program, std::span<const uint16_t> roots,
                           std::span<const uint16_t> computed) {
  std::vector<int> uses(program.size());
  for (const uint16_t root : roots) ++uses[root];
  for (const uint16_t index : computed) {
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    for (int i = 0; i < Arity(node.op); ++i) ++uses[operands[i]];
  }
  return uses;
}

// In single precision, arithmetic goes without the checks for overflow.
template <Opcode kOp, typename Number>
[[gnu::always_inline]] inline Number ApplyToValue(Number a, Number b, Number c) {
  using enum Opcode;
  if constexpr (std::is_same_v<Number, double>) return Apply<kOp>(a, b, c);
  if constexpr (kOp == Add || kOp == AddIntegers) return a + b;
  if constexpr (kOp == Subtract || kOp == SubtractIntegers) return a - b;
  if constexpr (kOp == Multiply || kOp == MultiplyIntegers) return a * b;
  if constexpr (kOp == Divide) return a / b;
  if constexpr (kOp == FloorDivide) return std::floor(a / b);
  if constexpr (kOp == CeilDivide) return std::ceil(a / b);
  if constexpr (kOp == Remainder) return a - std::floor(a / b) * b;
  if constexpr (kOp == Min) return a < b ? a : b;
  if constexpr (kOp == Max) return a > b ? a : b;
  if constexpr (kOp == Select) return a != 0 ? b : c;
  return static_cast<Number>(Apply<kOp>(a, b, c));
}

template <Opcode kOp, typename Number>
[[gnu::always_inline]] inline void ApplyToBlock(Number* __restrict out, const Number* __restrict a,
                                                const Number* __restrict b,
                                                const Number* __restrict c) {
#pragma omp simd simdlen(kBlockLanes)
  for (size_t i = 0; i < kBlockLanes; ++i) out[i] = ApplyToValue<kOp>(a[i], b[i], c[i]);
}

template <Opcode kOp, typename Number>
[[gnu::always_inline]] inline void ApplyToColumn(Number* out, Column<Number> a, Column<Number> b,
                                                 Column<Number> c, size_t blocks) {
  const auto apply_to_next = [&]() __attribute__((always_inline)) {
    ApplyToBlock<kOp>(out, a.values, b.values, c.values);
    out += kBlockLanes;
    a.values += a.step;
    b.values += b.step;
    c.values += c.step;
  };
  // These are common in an estimate, and so cheap that the loop itself would show.
  if constexpr (std::is_same_v<Number, float> &&
                (kOp == Opcode::Multiply || kOp == Opcode::MultiplyIntegers)) {
    for (; blocks >= 4; blocks -= 4) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) apply_to_next();
    }
  }
  for (; blocks > 0; --blocks) apply_to_next();
}

// Keeps the sums of some blocks in registers from the first product to the last.
template <size_t kBlocks>
[[gnu::always_inline]] inline void SumProducts(const ColumnInstruction& instruction,
                                               const Column<float>* operands, size_t first,
                                               float* out) {
  EightFloats sums[kBlocks];
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlocks; ++i)
    LoadVector(sums[i], operands[instruction.operands[2]].block(first + i));
  for (const auto& [left, right] : instruction.products) {
    const Column<float> a{operands[left].block(first), operands[left].step};
    const Column<float> b{operands[right].block(first), operands[right].step};
#pragma GCC unroll 8
    for (size_t i = 0; i < kBlocks; ++i) {
      EightFloats x, y;
      LoadVector(x, a.block(i));
      LoadVector(y, b.block(i));
      sums[i] += x * y;
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlocks; ++i) StoreVector(out + (first + i) * kBlockLanes, sums[i]);
}

template <typename Number>
[[gnu::always_inline]] inline void ExecuteColumns(std::span<const ColumnInstruction> instructions,
                                                  const Column<Number>* operands, size_t blocks) {
  for (const ColumnInstruction& instruction : instructions) {
    auto* out = const_cast<Number*>(operands[instruction.result].values);
    if constexpr (std::is_same_v<Number, float>) {
      if (instruction.op == Opcode::MultiplyAdd) {
        size_t first = 0;
        for (; first + 8 <= blocks; first += 8) SumProducts<8>(instruction, operands, first, out);
        for (; first < blocks; ++first) SumProducts<1>(instruction, operands, first, out);
        continue;
      }
    }
    const Column<Number> a = operands[instruction.operands[0]];
    const Column<Number> b = operands[instruction.operands[1]];
    const Column<Number> c = operands[instruction.operands[2]];
    switch (instruction.op) {
#define PLANREG_COLUMN_CASE(name)                      \
  case Opcode::name:                                   \
    ApplyToColumn<Opcode::name>(out, a, b, c, blocks); \
    break;
      PLANREG_EACH_OPERATION(PLANREG_COLUMN_CASE)
#undef PLANREG_COLUMN_CASE
      default:
        for (size_t i = 0; i < blocks * kBlockLanes; ++i) {
          out[i] = static_cast<Number>(Interpolate(*instruction.curve, a[i]));
        }
    }
  }
}

// Stores of whole vectors, because a wide load must wait for narrower stores to finish.
template <typename Number>
[[gnu::always_inline]] inline void RepeatScalars(const double* scalars,
                                                 std::span<const uint16_t> slots, Number* to,
                                                 Column<Number>* operands) {
  for (const uint16_t slot : slots) {
    const auto value = static_cast<Number>(scalars[slot]);
#pragma omp simd
    for (size_t i = 0; i < kBlockLanes; ++i) to[i] = value;
    *operands++ = {to, 0};
    to += kBlockLanes;
  }
}

}  // namespace

template <typename Number>
LaneTable<Number>::LaneTable(const Program& program, std::span<const uint16_t> roots,
                             std::span<const Inputs> lanes)
    : offsets_(program.size()) {
  std::vector<uint16_t> nodes = InputNodes(program, roots);
  std::erase_if(nodes, [&](uint16_t index) { return !DependsOnDescriptor(program[index]); });
  const size_t height = RoundUpToBlock(lanes.size());
  for (size_t i = 0; i < nodes.size(); ++i) offsets_[nodes[i]] = i * height;
  if (nodes.empty()) return;
  values_.reset(
      static_cast<Number*>(operator new(nodes.size() * height * sizeof(Number), kAlignment)));
  std::fill_n(values_.get(), nodes.size() * height, static_cast<Number>(kInvalid));

  const std::vector<uint16_t> slice = program.Slice(nodes);
  std::vector<double> values(program.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    program.Evaluate(slice, lanes[lane], values.data());
    for (const uint16_t node : nodes)
      values_[offsets_[node] + lane] = static_cast<Number>(values[node]);
  }
}

template <typename Number>
Result<ColumnProgram<Number>> ColumnProgram<Number>::Create(const Program& program,
                                                            std::span<const uint16_t> roots,
                                                            const LaneTable<Number>& table,
                                                            ScalarProgram::Importer* scalars) {
  ColumnProgram columns;
  std::vector<uint16_t> operand_of(program.size());
  const std::vector<uint16_t> inputs = InputNodes(program, roots);
  for (const uint16_t node : inputs) {
    if (DependsOnDescriptor(program[node])) continue;
    operand_of[node] = columns.scalar_slots_.size();
    columns.scalar_slots_.push_back(scalars->Slot(node));
  }
  for (const uint16_t node : inputs) {
    if (!DependsOnDescriptor(program[node])) continue;
    operand_of[node] = columns.scalar_slots_.size() + columns.table_columns_.size();
    columns.table_columns_.push_back(table.column(node));
  }

  std::vector<uint16_t> computed = program.Slice(roots);
  std::erase_if(computed, [&](uint16_t index) { return !NeedsInstruction(program[index]); });
  std::vector<int> uses_left = CountUses(program, roots, computed);
  // With floats, a * b + (c * d + ...) is one instruction, whose sum stays in a CPU register.
  std::vector<bool> joins_next_sum(program.size());
  for (const uint16_t index : computed) {
    const Program::Node& node = program[index];
    if (!std::is_same_v<Number, float> || node.op != Opcode::MultiplyAdd) continue;
    const Program::Node& inner = program[node.c];
    joins_next_sum[node.c] =
        inner.op == Opcode::MultiplyAdd && NeedsInstruction(inner) && uses_left[node.c] == 1;
  }

  // A register holds a computed column, and is free again after the column's last use.
  std::vector<uint16_t> free_registers;
  const auto read_operand = [&](uint16_t node) {
    if (--uses_left[node] == 0 && NeedsInstruction(program[node]))
      free_registers.push_back(operand_of[node]);
    return operand_of[node];
  };
  for (const uint16_t index : computed) {
    if (joins_next_sum[index]) continue;
    // The result is placed before its operands are freed, so that it never overlaps them.
    if (free_registers.empty()) free_registers.push_back(inputs.size() + columns.register_count_++);
    operand_of[index] = free_registers.back();
    free_registers.pop_back();
    const Program::Node& node = program[index];
    const uint16_t operands[] = {node.a, node.b, node.c};
    ColumnInstruction instruction{node.op, operand_of[index], {}, nullptr};
    if (node.op == Opcode::Interpolate) instruction.curve = &program.curve(node);
    if (std::is_same_v<Number, float> && node.op == Opcode::MultiplyAdd) {
      uint16_t term = index;
      for (; term == index || joins_next_sum[term]; term = program[term].c) {
        instruction.products.push_back(
            {read_operand(program[term].a), read_operand(program[term].b)});
      }
      std::reverse(instruction.products.begin(), instruction.products.end());
      instruction.operands[2] = read_operand(term);
    } else {
      for (int i = 0; i < Arity(node.op); ++i) instruction.operands[i] = read_operand(operands[i]);
    }
    columns.instructions_.push_back(std::move(instruction));
  }
  if (inputs.size() + columns.register_count_ > kMaxOperands) {
    return Error(StatusCode::kLimitExceeded, "its reqs and costs need more than {} values at once",
                 kMaxOperands);
  }
  for (const uint16_t root : roots) columns.results_.push_back(operand_of[root]);
  const size_t free_blocks = kMemoryValues / kBlockLanes - columns.scalar_slots_.size();
  columns.max_lanes_ = free_blocks / std::max<size_t>(columns.register_count_, 1) * kBlockLanes;
  return columns;
}

template <typename Number>
Number* ColumnProgram<Number>::LoadScalars(const double* scalars, Memory* memory) const {
  Vectorised<RepeatScalars<Number>>::Run(scalars, scalar_slots(), memory->values, memory->operands);
  return memory->values + scalar_slots_.size() * kBlockLanes;
}

template <typename Number>
void ColumnProgram<Number>::Execute(Number* registers, size_t blocks, Memory* memory) const {
  Column<Number>* operands = memory->operands + scalar_slots_.size() + table_columns_.size();
  for (size_t i = 0, count = register_count_; i < count; ++i) {
    operands[i] = {registers + i * blocks * kBlockLanes, kBlockLanes};
  }
  if (instructions_.empty()) return;
  Vectorised<ExecuteColumns<Number>>::Run(instructions_, memory->operands, blocks);
}

template <typename Number>
void ColumnProgram<Number>::Run(const double* scalars, size_t first, size_t count,
                                Memory* memory) const {
  Number* registers = LoadScalars(scalars, memory);
  Column<Number>* operand = memory->operands + scalar_slots_.size();
  for (const Number* column : table_columns_) *operand++ = {column + first, kBlockLanes};
  Execute(registers, RoundUpToBlock(count) / kBlockLanes, memory);
}

template <typename Number>
void ColumnProgram<Number>::RunGathered(const double* scalars, const uint32_t lanes[kBlockLanes],
                                        Memory* memory) const {
  Number* next = LoadScalars(scalars, memory);
  Column<Number>* operand = memory->operands + scalar_slots_.size();
  for (const Number* column : table_columns_) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kBlockLanes; ++i) next[i] = column[lanes[i]];
    *operand++ = {next, 0};
    next += kBlockLanes;
  }
  Execute(next, 1, memory);
}

template class LaneTable<float>;
template class LaneTable<double>;
template class ColumnProgram<float>;
template class ColumnProgram<double>;

}  // namespace planreg::internal
