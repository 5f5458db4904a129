// Evaluates expressions for many descriptors at once. Each descriptor is a lane.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lib/expr/scalars.h"

namespace planreg::internal {

inline constexpr size_t kBlockLanes = 8;

constexpr size_t RoundUpToBlock(size_t lanes) {
  return (lanes + kBlockLanes - 1) / kBlockLanes * kBlockLanes;
}

// One value for each lane. A value that all lanes share is one block with a step of 0.
struct Column {
  const double* values;
  size_t step;

  const double* block(size_t index) const { return values + index * step; }
  double operator[](size_t lane) const { return block(lane / kBlockLanes)[lane % kBlockLanes]; }
};

// The nodes that depend on the descriptor and the device but not on the problem, worked out ahead.
class LaneTable {
 public:
  // Holds what `roots` need. `lanes` have no problem.
  LaneTable(const Program& program, std::span<const uint16_t> roots, std::span<const Inputs> lanes);

  // Padded to whole blocks.
  const double* column(uint16_t node) const { return values_.data() + offsets_[node]; }

 private:
  std::vector<double> values_;
  std::vector<uint32_t> offsets_;
};

// Computes some roots from a lane table and a lookup's scalars.
class ColumnProgram {
 public:
  static constexpr size_t kMaxOperands = 256;
  static constexpr size_t kMemoryValues = kMaxOperands * kBlockLanes * 3 / 2;

  // Scratch space for a run. Results point into it.
  struct Memory {
    alignas(64) double values[kMemoryValues];
    Column operands[kMaxOperands];
  };

  // The program and the table must outlive the result.
  static Result<ColumnProgram> Create(const Program& program, std::span<const uint16_t> roots,
                                      const LaneTable& table, ScalarProgram::Importer* scalars);

  // The slots that must be filled before a run.
  std::span<const uint16_t> scalar_slots() const { return scalar_slots_; }
  // The most lanes in one run; a whole number of blocks.
  size_t max_lanes() const { return max_lanes_; }

  // `first` starts a block.
  void Run(const double* scalars, size_t first, size_t count, Memory* memory) const;
  // One block of lanes from anywhere.
  void RunGathered(const double* scalars, const uint32_t lanes[kBlockLanes], Memory* memory) const;

  Column result(const Memory& memory, size_t root) const { return memory.operands[results_[root]]; }

  struct Instruction {
    Opcode op;
    uint16_t result;
    uint16_t operands[3];
    const schema::CurveT* curve;
  };

 private:
  double* LoadScalars(const double* scalars, Memory* memory) const;
  void Execute(double* registers, size_t blocks, Memory* memory) const;

  // Operands are numbered in this order: scalars, table columns, registers.
  std::vector<uint16_t> scalar_slots_;
  std::vector<const double*> table_columns_;
  size_t register_count_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<uint16_t> results_;
  size_t max_lanes_ = 0;
};

}  // namespace planreg::internal
