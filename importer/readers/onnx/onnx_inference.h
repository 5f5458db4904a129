// ONNX's shape inference for one node. This header and its users need protobuf.
#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace planreg::importer {

Result<OnnxTensor> ReadOnnxTensor(const onnx::TensorProto& proto);

// Nothing, unless the type is a tensor's with a size for each dimension.
std::optional<OnnxTensor> TensorOfOnnxType(const onnx::TypeProto& type);

// The attributes and names of `proto`, without inputs.
OnnxNode DescribeOnnxNode(const onnx::NodeProto& proto);

// Types and dimensions of the outputs, where they follow from the inputs. The first is known,
// unless the result is a failure. `node` describes `proto`, and has its inputs.
Result<std::vector<std::optional<OnnxTensor>>> InferOnnxOutputs(const onnx::NodeProto& proto,
                                                                const OnnxNode& node, int opset);

}  // namespace planreg::importer
