#pragma once

#include <string>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "importer/readers/translation.h"

namespace planreg::importer {

// How a model is to be run, which it does not say itself. Either list may be empty.
struct ModelUse {
  std::vector<std::string> directions;  // In lower case.
  std::vector<std::string> types;       // For the layers that are stored in f32.
};

// Whether the node computes on dequantised operands, which engines run as one 8-bit layer.
bool IsQuantizedByNeighbours(const OnnxNode& node);

// The problems of a BatchNormalization, or of any form in onnx_forms.h.
Translation TranslateOnnxNode(const OnnxNode& node, const Result<OnnxTensor>& output,
                              const ModelUse& use);

}  // namespace planreg::importer
