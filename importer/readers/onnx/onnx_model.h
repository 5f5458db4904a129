// An ONNX model, and the walk that gives each of its tensors a shape.
#pragma once

#include <functional>
#include <istream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "importer/readers/onnx/onnx_node.h"
#include "planreg/status.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace planreg::importer {

// An axis of one of the model's inputs that has no fixed size.
struct OpenAxis {
  std::string symbol;    // The model's name for the size. May be empty.
  std::string position;  // "input:2"
  bool is_first = false;
};

// `output` is the node's first one. If that is a failure, it says why the node has no shapes, and
// the node's inputs are not to be used.
using OnnxVisitor = std::function<void(const OnnxNode& node, const Result<OnnxTensor>& output)>;

class OnnxModel {
 public:
  // Never opens a file of external weights.
  static Result<OnnxModel> Parse(std::istream& file);

  std::vector<OpenAxis> OpenAxes() const;

  // Visits every node but the constants, in order, with functions expanded. `sizes` holds one for
  // the position of each open axis.
  Status Walk(const std::map<std::string, int64_t>& sizes, const OnnxVisitor& visit) const;

 private:
  std::shared_ptr<const onnx::ModelProto> model_;
};

}  // namespace planreg::importer
