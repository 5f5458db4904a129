#include "importer/readers/onnx/onnx_model.h"

#include <utility>

#include "importer/readers/onnx/onnx_protos.h"
#include "importer/readers/onnx/onnx_walk.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

bool IsOpen(const onnx::TensorShapeProto::Dimension& dim) {
  return !dim.has_dim_value() || dim.dim_value() < 0;
}

std::string PositionOf(const onnx::ValueInfoProto& input, int axis) {
  return fmt::format("{}:{}", input.name(), axis);
}

// Older models list their weights among the inputs.
std::vector<const onnx::ValueInfoProto*> TrueInputs(const onnx::GraphProto& graph) {
  std::set<std::string_view> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) weights.insert(tensor.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

// The tensors that the graph's nodes were given, by name.
std::map<std::string, const OnnxTensor*> ProfiledInputs(const onnx::GraphProto& graph,
                                                        const RunCursor& calls) {
  std::map<std::string, const OnnxTensor*> tensors;
  const std::vector<std::string> names = ProfiledNames(graph.node(), "");
  for (int i = 0; i < graph.node_size(); ++i) {
    const onnx::NodeProto& node = graph.node(i);
    const ProfiledCall* call = calls.Peek(names[i], SIZE_MAX);
    if (call == nullptr) continue;
    const auto pairs =
        PairTensors(node.input(), call->inputs, !calls.IsOwnCall(names[i], node, *call));
    tensors.insert(pairs.begin(), pairs.end());
  }
  return tensors;
}

void TakeProfiledSizes(const onnx::GraphProto& graph, const RunCursor& calls, ShapeJudge& judge,
                       std::map<std::string, int64_t>& sizes) {
  const std::map<std::string, const OnnxTensor*> profiled = ProfiledInputs(graph, calls);
  for (const onnx::ValueInfoProto* input : TrueInputs(graph)) {
    const onnx::TensorShapeProto& shape = input->type().tensor_type().shape();
    const auto seen = profiled.find(input->name());
    if (seen == profiled.end() || std::ssize(seen->second->dims) != shape.dim_size()) continue;
    const std::vector<int64_t>& dims = seen->second->dims;
    for (int axis = 0; axis < shape.dim_size(); ++axis) {
      if (!IsOpen(shape.dim(axis))) continue;
      int64_t& size = sizes.try_emplace(PositionOf(*input, axis), dims[axis]).first->second;
      if (size != dims[axis]) {
        judge.Disagree(input->name(), "the profile has " + DescribeOnnxShape(dims),
                       fmt::format("--dim gives {}", size));
      }
      size = dims[axis];
    }
  }
}

Result<OnnxTensor> SizedInput(const onnx::ValueInfoProto& input,
                              const std::map<std::string, int64_t>& sizes,
                              const std::map<std::string, int64_t>& symbols,
                              const RunCursor& calls) {
  const std::string name = internal::Quoted(input.name());
  const DeclaredTensor declared = ReadOnnxType(input.type(), symbols);
  if (!declared.dims)
    return internal::Invalid("the model gives its input {} no shape; {}", name, calls.Remedy());
  OnnxTensor tensor = {declared.type, *declared.dims};
  std::string advice;
  for (int axis = 0; axis < std::ssize(tensor.dims); ++axis) {
    const std::string position = PositionOf(input, axis);
    if (sizes.contains(position)) tensor.dims[axis] = sizes.at(position);
    if (tensor.dims[axis] < 0) advice += " --dim " + internal::Quoted(position + "=SIZE");
  }
  if (advice.empty()) return tensor;
  return internal::Invalid("the profile does not show the size of {}; add{}", name, advice);
}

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

std::set<std::string> OnnxModel::InnerSymbols() const {
  std::set<std::string> symbols;
  for (const auto* infos : {&model_->graph().value_info(), &model_->graph().output()}) {
    for (const onnx::ValueInfoProto& info : *infos)
      symbols.merge(ReadOnnxType(info.type()).open_symbols);
  }
  symbols.erase("");
  for (const OpenAxis& axis : OpenAxes()) symbols.erase(axis.symbol);
  return symbols;
}

Status OnnxModel::Walk(OnnxSizes sizes, ShapeJudge& judge, const OnnxVisitor& visit) const {
  RunCursor calls(sizes.run, model_->graph());
  if (calls.has_run()) TakeProfiledSizes(model_->graph(), calls, judge, sizes.by_position);
  OnnxInputs inputs = {.symbols = std::move(sizes.by_symbol)};
  for (const OpenAxis& axis : OpenAxes()) {
    if (!sizes.by_position.contains(axis.position)) continue;
    const int64_t size = sizes.by_position.at(axis.position);
    if (axis.is_first) inputs.open_batch = size;
    // A symbol that was given two sizes says nothing of the tensors further in.
    const auto [symbol, is_new] = inputs.symbols.emplace(axis.symbol, size);
    if (symbol->second != size || axis.symbol.empty()) symbol->second = -1;
  }
  for (const onnx::ValueInfoProto* input : TrueInputs(model_->graph())) {
    inputs.tensors.emplace(input->name(),
                           SizedInput(*input, sizes.by_position, inputs.symbols, calls));
  }
  return WalkOnnxModel(*model_, std::move(inputs), calls, judge, visit);
}

}  // namespace planreg::importer
