#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "lib/expr/program.h"

namespace planreg::internal {

// The parts of several programs that depend on the problem alone, merged for one device so that a
// lookup computes each of them once. Values live in numbered slots.
class ScalarProgram {
 public:
  static constexpr size_t kMaxSlots = 2048;

  struct Instruction {
    Opcode op;
    uint16_t slot;
    uint16_t a;
    uint16_t b;
    uint16_t c;
    uint32_t id;  // Of a variable or a curve.
  };
  using Section = std::vector<Instruction>;

  // Adds nodes of one program, which must outlive the scalar program.
  class Importer {
   public:
    Importer(const Program& program, const DeviceFacts& device, ScalarProgram* scalars);
    // The node must not depend on the descriptor.
    uint16_t Slot(uint16_t node);

   private:
    const Program& program_;
    const DeviceFacts& device_;
    ScalarProgram* scalars_;
    std::vector<int> slots_;
  };

  uint16_t Constant(double value);
  // `op` is And or Or.
  uint16_t Join(Opcode op, uint16_t a, uint16_t b) {
    return Intern({op, 0, a, b, 0, 0}, VariesByShape(a) || VariesByShape(b));
  }
  bool overflowed() const { return overflowed_; }
  size_t size() const { return initial_.size(); }
  // Otherwise the problem's traits settle its value.
  bool VariesByShape(uint16_t slot) const { return varies_by_shape_[slot] != 0; }

  // The instructions that `slots` need, less those of a section that always runs first.
  Section MakeSection(std::span<const uint16_t> slots, const Section& earlier = {}) const;

  // Puts the constants into `slots`, which has room for kMaxSlots. Sections run after this.
  void Initialize(double* slots) const;
  void Run(const Section& section, const Problem& problem, double* slots) const;

 private:
  uint16_t NewSlot(double initial);
  uint16_t Intern(Instruction instruction, bool varies_by_shape);
  uint16_t InternAnd(uint16_t a, uint16_t b);

  std::vector<double> initial_;
  std::vector<uint8_t> is_constant_;
  std::vector<uint8_t> varies_by_shape_;
  Section instructions_;
  std::vector<const schema::CurveT*> curves_;
  std::unordered_map<uint64_t, uint16_t> constant_slots_;
  std::unordered_map<uint64_t, uint16_t> instruction_slots_;
  bool overflowed_ = false;
};

}  // namespace planreg::internal
