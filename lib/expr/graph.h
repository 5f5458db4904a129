#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/expr/program.h"

namespace planreg::internal {

// A node under construction.
struct Value {
  uint16_t node = 0;
  bool is_integer = true;
  bool is_truth = false;  // Known to be 0, 1 or invalid.
  uint8_t dependencies = 0;
};

// Builds a stored program. Equal nodes are shared, and operations on constants are folded.
class Graph {
 public:
  Value Constant(double value, bool is_integer = true);
  Value Named(Opcode op, std::string_view name, bool is_integer, uint8_t dependencies);
  Value Parameter(size_t index, bool is_integer);
  Value Coefficient(size_t index, bool is_integer);
  Value IsLayout(int slot, uint64_t code);
  Value Interpolate(Value x, size_t table);
  size_t AddTable(schema::CurveT curve);

  // Add, Subtract and Multiply become their checked forms when both operands are integers.
  Value Make(Opcode op, Value a, Value b = {}, Value c = {});
  Value AsTruth(Value value);

  // Whether some node reads a name that starts with `prefix`, or is an IsLayout of the slot.
  bool Reads(std::string_view prefix) const;
  bool TestsLayout(int slot) const;

  size_t size() const { return nodes_.size(); }
  // Whether kMaxNodes was passed. The values made since then mean nothing.
  bool overflowed() const { return overflowed_; }
  std::unique_ptr<schema::ProgramT> Finish() const;

 private:
  uint16_t Intern(Opcode op, uint16_t a, uint16_t b = 0, uint16_t c = 0);
  uint16_t InternConstant(double value);
  const double* ConstantOf(Value value) const;
  bool Simplify(Opcode op, Value a, Value b, Value c, Value* simpler);

  std::vector<schema::Node> nodes_;
  std::map<uint64_t, uint16_t> node_index_;
  std::vector<double> constants_;
  std::map<uint64_t, uint16_t> constant_index_;
  std::vector<std::string> names_;
  std::vector<schema::CurveT> tables_;
  bool overflowed_ = false;
};

}  // namespace planreg::internal
