// From ONNX's messages to plain data. This header and its users need protobuf.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "importer/readers/onnx/onnx_evidence.h"
#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace planreg::importer {

Result<OnnxTensor> ReadOnnxTensor(const onnx::TensorProto& proto);
// The value of a Constant node.
Result<OnnxTensor> ReadOnnxConstant(const onnx::NodeProto& proto);

// `symbols` has the sizes of named dimensions; a negative one is not known.
DeclaredTensor ReadOnnxType(const onnx::TypeProto& type,
                            const std::map<std::string, int64_t>& symbols = {});

// The attributes and names of `proto`, without inputs.
OnnxNode DescribeOnnxNode(const onnx::NodeProto& proto);

struct OnnxFunction {
  const onnx::FunctionProto* proto = nullptr;
  std::vector<onnx::AttributeProto> defaults;

  // A node of the body, with the attributes that it takes from the call or the defaults.
  onnx::NodeProto Resolve(const onnx::NodeProto& node, const onnx::NodeProto& call) const;
};

class OnnxFunctions {
 public:
  explicit OnnxFunctions(const onnx::ModelProto& model);

  // Null unless the node calls one of the model's functions.
  const OnnxFunction* Find(const onnx::NodeProto& call) const;

 private:
  // By domain and name, and then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, OnnxFunction>> functions_;
};

}  // namespace planreg::importer
