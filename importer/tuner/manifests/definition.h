#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planreg/family_spec.h"
#include "planreg/problem.h"

namespace planreg::importer {

// The values that each parameter may take, in the order of FamilySpec::parameters.
using ParameterSpace = std::vector<std::vector<int64_t>>;

struct DimensionRange {
  int64_t low = 1;
  int64_t high = 1;
  std::vector<int64_t> values = {};  // If there are any, only these are drawn.
};

// A manifest: what the registry stores, and what only a search needs.
struct FamilyDefinition {
  std::string origin;  // The manifest's path, for messages.
  bool is_built_in = false;
  FamilySpec spec;
  std::vector<Direction> directions;
  ParameterSpace space;
  std::vector<ParameterSpace> presets;
  std::vector<DimensionRange> dimension_ranges;  // Beside spec.dimensions.

  bool Serves(const Problem& problem) const;
  // Of the operation that it defines, with default traits.
  Result<Problem> SmallestProblem() const;
};

// Reads folder/family.toml and compiles its expressions. A family that defines an operation comes
// with a second one, for its reference kernel.
Result<std::vector<FamilyDefinition>> LoadFamily(const std::string& folder);
Result<std::vector<FamilyDefinition>> LoadBuiltInFamilies();

// The family whose one descriptor is a custom operation's reference.
std::string ReferenceFamilyName(std::string_view operation);

}  // namespace planreg::importer
