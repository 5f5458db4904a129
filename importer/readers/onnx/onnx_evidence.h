// A tensor's shape comes from the best evidence: a profile, then what the model declares, then
// inference.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace planreg::importer {

struct DeclaredTensor {
  OnnxType type = OnnxType::kUndefined;
  std::optional<std::vector<int64_t>> dims;  // Negative where the size is open.
  std::set<std::string> open_symbols;        // The empty name stands for sizes without one.
  bool is_whole() const { return dims && open_symbols.empty(); }
};

struct ShapeEvidence {
  Result<OnnxTensor> inferred;
  DeclaredTensor declared;
  std::optional<OnnxTensor> profiled;
  int64_t open_batch = -1;  // The size that was given to the first axis of the model's inputs.
};

// Collects the warnings about evidence that disagrees.
class ShapeJudge {
 public:
  Result<OnnxTensor> Weigh(std::string_view tensor, ShapeEvidence evidence);

  // `taken` and `other` are a source and its claim, as in "the profile has 1x4".
  void Disagree(std::string_view tensor, std::string_view taken, std::string_view other);
  std::vector<std::string> Warnings() const;

 private:
  std::set<std::string, std::less<>> tensors_;
  std::vector<std::string> first_warnings_;
};

// As in "1x4x?".
std::string DescribeOnnxShape(const std::vector<int64_t>& dims);

}  // namespace planreg::importer
