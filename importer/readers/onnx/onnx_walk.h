// The walk over a model's nodes that gives each tensor a shape.
#pragma once

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <map>
#include <string>

#include "importer/readers/onnx/onnx_calls.h"
#include "importer/readers/onnx/onnx_model.h"
#include "importer/readers/onnx/onnx_scope.h"

namespace planreg::importer {

struct OnnxInputs {
  OnnxTensors tensors;
  std::map<std::string, int64_t> symbols;  // Negative for one that has no single size.
  int64_t open_batch = -1;
};

// Fails for a model past the limits, and for a profile that has none of its nodes.
Status WalkOnnxModel(const onnx::ModelProto& model, OnnxInputs inputs, RunCursor& calls,
                     ShapeJudge& judge, const OnnxVisitor& visit);

}  // namespace planreg::importer
