// An ONNX model, and the walk that gives each of its tensors a shape.
#pragma once

#include <functional>
#include <istream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "importer/readers/onnx/onnx_evidence.h"
#include "importer/readers/onnx/onnx_node.h"
#include "importer/readers/onnx/onnx_profile.h"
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

struct OnnxSizes {
  std::map<std::string, int64_t> by_position;  // For the open axes.
  std::map<std::string, int64_t> by_symbol;    // For dimensions that only inner tensors name.
  const ProfiledRun* run = nullptr;
};

class OnnxModel {
 public:
  // Never opens a file of external weights.
  static Result<OnnxModel> Parse(std::istream& file);

  std::vector<OpenAxis> OpenAxes() const;
  // The names of dimensions that the model declares, and that no input has.
  std::set<std::string> InnerSymbols() const;

  // Visits every node but the constants, in order, with functions expanded. With a run, it visits
  // the bodies of loops and branches as often as they ran.
  Status Walk(OnnxSizes sizes, ShapeJudge& judge, const OnnxVisitor& visit) const;

 private:
  std::shared_ptr<const onnx::ModelProto> model_;
};

}  // namespace planreg::importer
