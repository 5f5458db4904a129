// The trace that ONNX Runtime writes under `enable_profiling`: which nodes ran, on which shapes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace planreg::importer {

struct ProfiledCall {
  std::string operation;           // Without its domain.
  std::vector<OnnxTensor> inputs;  // Absent ones are left out, and so are weights that were packed.
  std::vector<OnnxTensor> outputs;
  size_t order = 0;  // A call comes after those that it contains.
};

struct ProfiledRun {
  std::map<std::string, std::vector<ProfiledCall>> calls;  // By the node's name.
  int64_t repeats = 0;
};

// The start of the names of nodes that came from a function's body.
inline constexpr std::string_view kInlinedPrefix = "_inlfunc_";

// Runs of equal shapes are one. A profile without any shapes is an error.
Result<std::vector<ProfiledRun>> ReadOnnxProfile(const std::string& path);

}  // namespace planreg::importer
