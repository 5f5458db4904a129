#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "lib/expr/device_facts.h"
#include "lib/expr/operations.h"
#include "lib/problem/variables.h"
#include "planreg/problem.h"

namespace planreg::internal {

inline constexpr size_t kMaxNodes = 4096;

// What a node's value can depend on.
enum Dependency : uint8_t {
  kOnDevice = 1,
  kOnParameter = 2,
  kOnCoefficient = 4,
  kOnRequirement = 8,
  kOnTrait = 16,
  kOnShape = 32,
  kOnLaunchConstant = 64,

  kOnDescriptor = kOnParameter | kOnCoefficient,
  kOnProblem = kOnRequirement | kOnTrait | kOnShape | kOnLaunchConstant,
};

// A program may read only as much of these as it was loaded for.
struct Inputs {
  const Problem* problem = nullptr;
  const DeviceFacts* device = nullptr;
  std::span<const double> parameters;
  std::span<const float> coefficients;  // Empty for a descriptor with no model; they then read 1.
};

// A validated program with its names looked up, evaluated one descriptor at a time.
class Program {
 public:
  struct Node {
    Opcode op = Opcode::Constant;
    uint16_t a = 0;
    uint16_t b = 0;
    uint16_t c = 0;
    uint8_t dependencies = 0;
    uint32_t id = 0;      // Of a variable or device fact.
    double constant = 0;  // Also the layout of IsLayout.
  };

  // Refuses, as kDamaged, anything that evaluation could not survive.
  static Result<Program> Load(const schema::ProgramT& stored, std::string_view signature,
                              size_t parameter_count, size_t coefficient_count);

  size_t size() const { return nodes_.size(); }
  const Node& operator[](size_t node) const { return nodes_[node]; }
  const schema::CurveT& curve(const Node& node) const { return curves_[node.b]; }
  // Of a variable or device fact.
  const std::string& name(const Node& node) const { return names_[node.a]; }

  // The nodes that `roots` need, in evaluation order.
  std::vector<uint16_t> Slice(std::span<const uint16_t> roots) const;

  // Writes each listed node's value to values[node].
  void Evaluate(std::span<const uint16_t> slice, const Inputs& inputs, double* values) const;
  void EvaluateAll(const Inputs& inputs, double* values) const;
  double EvaluateOne(uint16_t node, const Inputs& inputs) const;

 private:
  double Compute(const Node& node, const Inputs& inputs, const double* values) const;

  std::vector<Node> nodes_;
  std::vector<schema::CurveT> curves_;
  std::vector<std::string> names_;
};

// At least one point, all finite, with x increasing.
bool IsValidCurve(const schema::CurveT& curve);

// Whether an expression's value is the code of a layout over all six kernel axes.
bool IsKernelLayoutCode(double value);

uint8_t DependencyOf(const Variable& variable);

}  // namespace planreg::internal
