// ONNX's shape inference for one node. This header and its users need protobuf.
#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace planreg::importer {

// Types and dimensions of the outputs, where they follow from the inputs. The first is known,
// unless the result is a failure. `node` describes `proto`, and has its inputs.
Result<std::vector<std::optional<OnnxTensor>>> InferOnnxOutputs(const onnx::NodeProto& proto,
                                                                const OnnxNode& node, int opset);

// Fails where the installed ONNX is known to infer another output than runtimes make.
Status CheckInferredOutput(const OnnxNode& node, const OnnxTensor& output);

}  // namespace planreg::importer
