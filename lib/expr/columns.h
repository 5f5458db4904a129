// Evaluates expressions for many descriptors at once. A column holds one value for each
// descriptor, whose place in it is called its lane, and a block is eight lanes: one CPU vector.
//
// With doubles the results are those of any other evaluator. Floats are twice as fast and only good
// for estimates: integers above 2^24 are rounded, and none overflows.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "lib/expr/scalars.h"

namespace planreg::internal {

inline constexpr size_t kBlockLanes = 8;

constexpr size_t RoundUpToBlock(size_t lanes) {
  return (lanes + kBlockLanes - 1) / kBlockLanes * kBlockLanes;
}

// One value for each lane. A value that all lanes share is one block with a step of 0.
template <typename Number>
struct Column {
  const Number* values;
  size_t step;

  const Number* block(size_t index) const { return values + index * step; }
  Number operator[](size_t lane) const { return block(lane / kBlockLanes)[lane % kBlockLanes]; }
};

// The nodes that depend on the descriptor and the device but not on the problem, worked out ahead.
template <typename Number>
class LaneTable {
 public:
  // Holds what `roots` need. `lanes` have no problem.
  LaneTable(const Program& program, std::span<const uint16_t> roots, std::span<const Inputs> lanes);

  // Padded to whole blocks.
  const Number* column(uint16_t node) const { return values_.get() + offsets_[node]; }

 private:
  // Aligned, so that no block straddles two cache lines.
  static constexpr std::align_val_t kAlignment{64};
  struct Deleter {
    void operator()(Number* values) const { operator delete(values, kAlignment); }
  };

  std::unique_ptr<Number[], Deleter> values_;
  std::vector<uint32_t> offsets_;
};

struct ColumnInstruction {
  Opcode op;
  uint16_t result;
  uint16_t operands[3];
  const schema::CurveT* curve;
  // With floats, a chain of MultiplyAdd is one instruction: it adds these to its third operand.
  std::vector<std::array<uint16_t, 2>> products;
};

// Computes some roots from a lane table and a lookup's scalars.
template <typename Number>
class ColumnProgram {
 public:
  static constexpr size_t kMaxOperands = 256;
  static constexpr size_t kMemoryValues = kMaxOperands * kBlockLanes * 3 / 2;

  // Scratch space for a run. Results point into it.
  struct Memory {
    alignas(32) Number values[kMemoryValues];
    Column<Number> operands[kMaxOperands];
  };

  // The program and the table must outlive the result.
  static Result<ColumnProgram> Create(const Program& program, std::span<const uint16_t> roots,
                                      const LaneTable<Number>& table,
                                      ScalarProgram::Importer* scalars);

  // The slots that must be filled before a run.
  std::span<const uint16_t> scalar_slots() const { return scalar_slots_; }
  // The most lanes in one run; a whole number of blocks.
  size_t max_lanes() const { return max_lanes_; }

  // `first` starts a block.
  void Run(const double* scalars, size_t first, size_t count, Memory* memory) const;
  // One block of lanes from anywhere.
  void RunGathered(const double* scalars, const uint32_t lanes[kBlockLanes], Memory* memory) const;

  Column<Number> result(const Memory& memory, size_t root) const {
    return memory.operands[results_[root]];
  }

 private:
  Number* LoadScalars(const double* scalars, Memory* memory) const;
  void Execute(Number* registers, size_t blocks, Memory* memory) const;

  // Operands are numbered in this order: scalars, table columns, registers.
  std::vector<uint16_t> scalar_slots_;
  std::vector<const Number*> table_columns_;
  size_t register_count_ = 0;
  std::vector<ColumnInstruction> instructions_;
  std::vector<uint16_t> results_;
  size_t max_lanes_ = 0;
};

}  // namespace planreg::internal
