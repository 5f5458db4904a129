#include "importer/readers/onnx/onnx_model.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "importer/readers/onnx/onnx_inference.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using onnx::GraphProto;
using onnx::NodeProto;

// Functions that call one another can expand without end.
constexpr int kMaxOnnxDepth = 64;
constexpr int64_t kMaxOnnxNodes = 2'000'000;

bool IsOpen(const onnx::TensorShapeProto::Dimension& dim) {
  return !dim.has_dim_value() || dim.dim_value() < 0;
}

std::string PositionOf(const onnx::ValueInfoProto& input, int axis) {
  return fmt::format("{}:{}", input.name(), axis);
}

// Older models list their weights among the inputs.
std::vector<const onnx::ValueInfoProto*> TrueInputs(const GraphProto& graph) {
  std::set<std::string_view> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) weights.insert(tensor.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

template <typename Imports>
int StandardOpset(const Imports& imports, int absent) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (import.domain().empty() || import.domain() == "ai.onnx") {
      return static_cast<int>(std::clamp<int64_t>(import.version(), 1, INT32_MAX));
    }
  }
  return absent;
}

Result<OnnxTensor> ConstantOf(const NodeProto& proto) {
  const OnnxNode node = DescribeOnnxNode(proto);
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (attribute.has_t()) return ReadOnnxTensor(attribute.t());
    const std::string& name = attribute.name();
    if (!internal::HasWord("value_int value_ints value_float value_floats", name)) continue;
    const std::vector<double>& values = node.numbers.at(name);
    OnnxTensor tensor = {name.starts_with("value_int") ? OnnxType{onnx::TensorProto::INT64}
                                                       : OnnxType::kFloat};
    if (name.ends_with('s') || values.size() != 1) tensor.dims = {std::ssize(values)};
    if (std::ssize(values) <= kMaxOnnxValues) tensor.values = values;
    return tensor;
  }
  return internal::Invalid("the constant {} is not a dense tensor", internal::Quoted(node.name));
}

// A node of a function's body, with the attributes that it takes from the call.
NodeProto WithCallersAttributes(const NodeProto& node, const NodeProto& call) {
  NodeProto resolved = node;
  resolved.clear_attribute();
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) *resolved.add_attribute() = attribute;
    for (const onnx::AttributeProto& given : call.attribute()) {
      if (attribute.ref_attr_name().empty() || given.name() != attribute.ref_attr_name()) continue;
      onnx::AttributeProto& copy = *resolved.add_attribute() = given;
      copy.set_name(attribute.name());
    }
  }
  return resolved;
}

// The tensors of a graph or a function's body. One without a shape holds the reason.
struct OnnxScope {
  int opset = 1;
  int depth = 0;
  const OnnxScope* outer = nullptr;  // A branch sees the tensors around it.
  const NodeProto* call = nullptr;   // Within a function.
  std::unordered_map<std::string, Result<OnnxTensor>> tensors;
  std::unordered_map<std::string, const onnx::TypeProto*> declared;
  std::set<std::string> absent;  // A function's inputs that the call leaves out.

  // Null for an optional input that is absent.
  Result<const OnnxTensor*> Find(const std::string& name) const {
    if (name.empty() || absent.contains(name)) return nullptr;
    if (const auto found = tensors.find(name); found != tensors.end()) {
      if (!found->second.ok()) return found->second.status();
      return &*found->second;
    }
    if (outer != nullptr) return outer->Find(name);
    return internal::Invalid("no earlier node makes the tensor {}", internal::Quoted(name));
  }

  Result<OnnxTensor> Copy(const std::string& name) const {
    PLANREG_ASSIGN(const OnnxTensor* tensor, Find(name));
    if (tensor == nullptr) return internal::Invalid("an output has no name");
    return *tensor;
  }
};

class OnnxWalker {
 public:
  OnnxWalker(const onnx::ModelProto& model, const OnnxVisitor& visit)
      : model_(model), visit_(visit) {
    for (const onnx::FunctionProto& function : model.functions()) {
      functions_[{function.domain(), function.name()}] = &function;
    }
  }

  Status WalkModel(const std::map<std::string, int64_t>& sizes) {
    OnnxScope scope = {StandardOpset(model_.opset_import(), 1)};
    for (const onnx::ValueInfoProto* input : TrueInputs(model_.graph())) {
      onnx::TypeProto type = input->type();
      for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
        auto& dim = *type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
        if (!IsOpen(dim)) continue;
        const int64_t size = sizes.at(PositionOf(*input, axis));
        // A symbol that was given two sizes says nothing of the tensors further in.
        const auto [symbol, is_new] = symbols_.emplace(dim.dim_param(), size);
        if (symbol->second != size || symbol->first.empty()) symbol->second = -1;
        dim.set_dim_value(size);
      }
      const std::optional<OnnxTensor> tensor = TensorOfOnnxType(type);
      scope.tensors.emplace(input->name(),
                            tensor ? Result<OnnxTensor>(*tensor)
                                   : internal::Invalid("the model gives its input {} no shape",
                                                       internal::Quoted(input->name())));
    }
    return WalkGraph(model_.graph(), scope);
  }

 private:
  Status WalkGraph(const GraphProto& graph, OnnxScope& scope) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      scope.tensors.emplace(tensor.name(), ReadOnnxTensor(tensor));
    }
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) {
      onnx::TensorProto dense;
      dense.set_data_type(sparse.values().data_type());
      *dense.mutable_dims() = sparse.dims();
      scope.tensors.emplace(sparse.values().name(), ReadOnnxTensor(dense));
    }
    for (const auto* infos : {&graph.value_info(), &graph.output()}) {
      for (const onnx::ValueInfoProto& info : *infos) scope.declared[info.name()] = &info.type();
    }
    return WalkNodes(graph.node(), scope);
  }

  Status WalkNodes(const google::protobuf::RepeatedPtrField<NodeProto>& nodes, OnnxScope& scope) {
    node_count_ += nodes.size();
    if (scope.depth > kMaxOnnxDepth || node_count_ > kMaxOnnxNodes) {
      return internal::Error(StatusCode::kLimitExceeded,
                             "a model may nest {} deep and expand to {} nodes at most",
                             kMaxOnnxDepth, kMaxOnnxNodes);
    }
    for (const NodeProto& node : nodes) {
      PLANREG_TRY(scope.call != nullptr ? WalkNode(WithCallersAttributes(node, *scope.call), scope)
                                        : WalkNode(node, scope));
    }
    return {};
  }

  Status WalkNode(const NodeProto& proto, OnnxScope& scope) {
    if (const auto found = functions_.find({proto.domain(), proto.op_type()});
        found != functions_.end()) {
      return WalkCall(proto, *found->second, scope);
    }
    if (proto.op_type() == "Constant") {
      Define(proto, 0, ConstantOf(proto), scope);
      return {};
    }
    OnnxNode node = DescribeOnnxNode(proto);
    Status obstacle;
    for (const std::string& name : proto.input()) {
      const Result<const OnnxTensor*> input = scope.Find(name);
      if (obstacle.ok()) obstacle = input.status();
      node.inputs.push_back(input.ok() ? *input : nullptr);
    }
    if (const GraphProto* branch = TakenBranch(proto, node)) {
      return WalkBranch(proto, *branch, scope);
    }
    if (SkipSubgraphs(proto, node.operation)) {
      obstacle = NoShape(node, "what it runs depends on data");
    }
    InferNode(proto, node, obstacle, scope);
    return {};
  }

  static Status NoShape(const OnnxNode& node, std::string_view cause) {
    return internal::Invalid("the output of {} {} has no known shape: {}",
                             node.operation.substr(0, 64), internal::Quoted(node.name), cause);
  }

  void InferNode(const NodeProto& proto, const OnnxNode& node, Status obstacle, OnnxScope& scope) {
    std::vector<std::optional<OnnxTensor>> outputs;
    if (obstacle.ok()) {
      auto inferred = InferOnnxOutputs(proto, node, scope.opset);
      if (inferred.ok()) {
        outputs = *std::move(inferred);
        outputs[0]->values = FoldOnnxNode(node, *outputs[0]);
      } else {
        obstacle = NoShape(node, inferred.status().message());
      }
    }
    visit_(node, obstacle.ok() ? Result<OnnxTensor>(*outputs[0]) : obstacle);
    if (obstacle.ok()) obstacle = NoShape(node, "the ONNX library infers only its first");
    outputs.resize(proto.output_size());
    for (int i = 0; i < proto.output_size(); ++i) {
      Define(proto, i, outputs[i] ? Result<OnnxTensor>(*outputs[i]) : obstacle, scope);
    }
  }

  // Where inference fails, the shape that the model declares will do.
  void Define(const NodeProto& proto, int output, Result<OnnxTensor> tensor, OnnxScope& scope) {
    if (output >= proto.output_size()) return;
    const auto declared = scope.declared.find(proto.output(output));
    if (!tensor.ok() && declared != scope.declared.end()) {
      onnx::TypeProto type = *declared->second;
      for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
        auto& dim = *type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
        const auto symbol = symbols_.find(dim.dim_param());
        if (IsOpen(dim) && symbol != symbols_.end()) dim.set_dim_value(symbol->second);
      }
      if (const std::optional<OnnxTensor> known = TensorOfOnnxType(type)) tensor = *known;
    }
    scope.tensors.emplace(proto.output(output), std::move(tensor));
  }

  Status WalkCall(const NodeProto& call, const onnx::FunctionProto& function, OnnxScope& scope) {
    OnnxScope body = {StandardOpset(function.opset_import(), scope.opset), scope.depth + 1};
    body.call = &call;
    for (int i = 0; i < function.input_size(); ++i) {
      const std::string& given = i < call.input_size() ? call.input(i) : std::string();
      if (given.empty() || scope.absent.contains(given)) {
        body.absent.insert(function.input(i));
      } else {
        body.tensors.emplace(function.input(i), scope.Copy(given));
      }
    }
    PLANREG_TRY(WalkNodes(function.node(), body));
    for (int i = 0; i < function.output_size(); ++i) {
      Define(call, i, body.Copy(function.output(i)), scope);
    }
    return {};
  }

  // Null unless the node is an If whose condition follows from sizes alone.
  static const GraphProto* TakenBranch(const NodeProto& proto, const OnnxNode& node) {
    const OnnxTensor* condition = node.Input(0);
    if (node.operation != "If" || !condition || !condition->values) return nullptr;
    const bool holds = *condition->values != std::vector<double>{0};
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (attribute.name() == (holds ? "then_branch" : "else_branch")) return &attribute.g();
    }
    return nullptr;
  }

  Status WalkBranch(const NodeProto& proto, const GraphProto& branch, OnnxScope& scope) {
    OnnxScope inner = {scope.opset, scope.depth + 1, &scope, scope.call};
    PLANREG_TRY(WalkGraph(branch, inner));
    for (int i = 0; i < branch.output_size(); ++i) {
      Define(proto, i, inner.Copy(branch.output(i).name()), scope);
    }
    return {};
  }

  // Reports the nodes in the bodies of a loop or a branch. False if there are no bodies.
  bool SkipSubgraphs(const NodeProto& proto, const std::string& owner) const {
    bool has_any = false;
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      has_any = has_any || attribute.has_g();
      for (const NodeProto& inner : attribute.g().node()) {
        if (inner.op_type() == "Constant") continue;
        visit_(DescribeOnnxNode(inner),
               internal::Invalid("it is inside {}, so data decide how often it runs",
                                 internal::Quoted(owner)));
        SkipSubgraphs(inner, owner);
      }
    }
    return has_any;
  }

  const onnx::ModelProto& model_;
  const OnnxVisitor& visit_;
  std::map<std::pair<std::string, std::string>, const onnx::FunctionProto*> functions_;
  std::map<std::string, int64_t> symbols_;
  int64_t node_count_ = 0;
};

}  // namespace

Result<OnnxModel> OnnxModel::Parse(std::istream& file) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (!proto->ParseFromIstream(&file) || !proto->has_graph()) {
    return internal::Invalid(
        "this is not a whole ONNX model; it may be cut short, or a Git LFS pointer");
  }
  OnnxModel model;
  model.model_ = proto;
  return model;
}

std::vector<OpenAxis> OnnxModel::OpenAxes() const {
  std::vector<OpenAxis> axes;
  for (const onnx::ValueInfoProto* input : TrueInputs(model_->graph())) {
    const onnx::TensorShapeProto& shape = input->type().tensor_type().shape();
    for (int axis = 0; axis < shape.dim_size(); ++axis) {
      if (!IsOpen(shape.dim(axis))) continue;
      axes.push_back({shape.dim(axis).dim_param(), PositionOf(*input, axis), axis == 0});
    }
  }
  return axes;
}

Status OnnxModel::Walk(const std::map<std::string, int64_t>& sizes,
                       const OnnxVisitor& visit) const {
  return OnnxWalker(*model_, visit).WalkModel(sizes);
}

}  // namespace planreg::importer
