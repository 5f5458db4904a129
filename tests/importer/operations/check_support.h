#pragma once

#include <string_view>
#include <vector>

#include "importer/operations/tensors/host_tensor.h"
#include "lib/problem/normal.h"
#include "planreg/problem.h"
#include "tests/support/testing.h"

namespace planreg::importer {

inline Problem Parsed(std::string_view text) { return testing::Value(Problem::Parse(text)); }

// Each operation in each of its directions.
inline std::vector<Problem> EveryPass() {
  std::vector<Problem> problems = {Parsed("matmul 4x4:4x4")};
  for (const std::string direction : {"FWD_I", "BWD_D", "BWD_WB"}) {
    problems.push_back(Parsed("conv --dir=" + direction + " ic4ih4oc4kh1"));
    problems.push_back(Parsed("deconv --dir=" + direction + " ic4ih4oc4kh1"));
    problems.push_back(Parsed("ip --dir=" + direction + " ic4oc4"));
  }
  return problems;
}

// Null if there is none.
template <typename Tensors>
auto* Named(Tensors& tensors, std::string_view name) {
  decltype(tensors.data()) found = nullptr;
  for (auto& tensor : tensors) {
    if (tensor.name == name) found = &tensor;
  }
  return found;
}

}  // namespace planreg::importer
