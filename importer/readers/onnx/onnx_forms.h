// The operations that are a convolution or a matrix product: the plain ones, and the integer,
// quantised and fused forms that ONNX Runtime writes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"

namespace planreg::importer {

// A source or weights, with its dimensions in the order of the plain operation.
struct OnnxOperand {
  std::vector<int64_t> dims;
  std::vector<size_t> stored_axes;  // Where each of them is in the node's input.

  // Empty if the orders are the same. `rank` counts leading dimensions of 1 too.
  std::string Tag(size_t rank) const;
};

struct OnnxForm {
  std::string_view name;
  std::string_view plain;  // Conv, ConvTranspose, Gemm or MatMul.
  std::string_view roles;  // A word for each input.

  std::string_view RoleOf(size_t input) const;
  // Null if the form has no such input, or the node leaves it out.
  const OnnxTensor* Input(const OnnxNode& node, std::string_view role) const;

  // These need the node's "src" and "wei".
  OnnxOperand Operand(const OnnxNode& node, std::string_view role) const;
  OnnxType OutputType(const OnnxNode& node) const;
  bool IsChannelsLast(const OnnxNode& node) const;
};

// Null for any other operation.
const OnnxForm* FindOnnxForm(std::string_view operation);

}  // namespace planreg::importer
