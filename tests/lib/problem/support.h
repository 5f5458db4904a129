#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lib/problem/normal.h"
#include "lib/problem/variables.h"
#include "planreg/problem.h"
#include "tests/support/testing.h"

namespace planreg::testing {

inline Problem Parsed(std::string_view text) { return Value(Problem::Parse(text)); }

inline double Read(const Problem& problem, std::string_view name) {
  const auto variable = internal::FindVariable(internal::RequirementsOf(problem).signature, name);
  if (!variable) FAIL("no variable " << name);
  return internal::ReadVariable(problem, variable->id);
}

inline std::map<std::string, int64_t> DimensionsOf(const Problem& problem) {
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, size] : problem.Dimensions()) sizes[std::string(name)] = size;
  return sizes;
}

}  // namespace planreg::testing
