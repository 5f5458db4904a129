#pragma once

#include <vector>

#include "lib/expr/program.h"
#include "schema/family_generated.h"

namespace planreg::internal {

// Among plans that wait for the host, this much of the device time still counts, to rank them.
inline constexpr double kDeviceShareWhenHostBound = 1.0 / 16;

// The revision of kernels whose time is given as a formula.
inline constexpr std::string_view kStatedRevision = "stated";

// A family record whose every index has been checked.
struct Family {
  schema::FamilyT record;
  Program program;
  std::vector<uint16_t> plan_slice;  // The nodes that a plan needs.
  std::vector<uint16_t> constraints_slice;
  std::vector<uint16_t> program_slice;  // Those that decide which programs a plan runs.
  // False for kernels that would read a per_matrix operand as one of some other size.
  bool knows_matrix_operands = false;

  static Result<Family> Load(schema::FamilyT record);

  // Null if the family has no such named value.
  const schema::ExpressionT* FindValue(std::string_view name) const;
};

// Null if the descriptor meets them all. Any problem of the bucket will do.
const schema::ExpressionT* FindBrokenConstraint(const Family& family, const Inputs& inputs);

// The nodes of a list of expressions.
std::vector<uint16_t> NodesOf(const std::vector<std::unique_ptr<schema::ExpressionT>>& list);

}  // namespace planreg::internal
