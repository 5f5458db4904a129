#include "importer/readers/onnx/onnx_inference.h"

#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using onnx::TensorProto;

// The installed ONNX may be older than a model, and knows only its own domains. These operations'
// first output is like their first input.
constexpr std::string_view kShapeKeepingOperations =
    "BitwiseNot Gelu GroupNormalization MeanVarianceNormalization Mish RMSNormalization "
    "RotaryEmbedding SimplifiedLayerNormalization Swish com.microsoft.BiasGelu "
    "com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.QuickGelu "
    "com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization";
// Attributes of newer opsets that say nothing of shapes, or that are dealt with here.
constexpr std::string_view kHarmlessAttributes =
    "antialias block_size num_outputs precision round_mode saturate";

template <typename T, typename Field>
std::vector<double> StoredValues(const TensorProto& proto, const Field& field) {
  if (!proto.has_raw_data()) return {field.begin(), field.end()};
  std::vector<T> raw(std::min<size_t>(proto.raw_data().size() / sizeof(T), kMaxOnnxValues + 1));
  if (!raw.empty()) std::memcpy(raw.data(), proto.raw_data().data(), raw.size() * sizeof(T));
  return {raw.begin(), raw.end()};
}

std::vector<double> StoredValues(const TensorProto& proto) {
  switch (proto.data_type()) {
    case TensorProto::INT64:
      return StoredValues<int64_t>(proto, proto.int64_data());
    case TensorProto::INT32:
      return StoredValues<int32_t>(proto, proto.int32_data());
    case TensorProto::BOOL:
      return StoredValues<uint8_t>(proto, proto.int32_data());
    case TensorProto::FLOAT:
      return StoredValues<float>(proto, proto.float_data());
    case TensorProto::DOUBLE:
      return StoredValues<double>(proto, proto.double_data());
    default:
      return {};
  }
}

// False if inference has no use for values of this type.
bool WriteValues(const OnnxTensor& tensor, TensorProto& proto) {
  const auto type = static_cast<int32_t>(tensor.type);
  proto.set_data_type(type);
  for (const int64_t size : tensor.dims) proto.add_dims(size);
  for (const double value : *tensor.values) {
    // Half the range is enough for "to the end", and lets inference add without overflow.
    const int64_t integer = OnnxInteger(value) / (std::abs(value) >= 0x1p62 ? 2 : 1);
    if (type == TensorProto::INT64) {
      proto.add_int64_data(integer);
    } else if (type == TensorProto::INT32) {
      proto.add_int32_data(static_cast<int32_t>(integer));
    } else if (type == TensorProto::FLOAT) {
      proto.add_float_data(static_cast<float>(value));
    } else if (type == TensorProto::DOUBLE) {
      proto.add_double_data(value);
    } else {
      return false;
    }
  }
  return true;
}

// -1 for an input that is absent.
int64_t RankOfInput(const OnnxNode& node, size_t index) {
  return node.Input(index) != nullptr ? std::ssize(node.inputs[index]->dims) : -1;
}

bool HasFittingRanks(const OnnxNode& node) {
  const std::string& name = node.operation;
  const int64_t rank = RankOfInput(node, 0);
  if (name == "QLinearConv") return rank >= 3 && RankOfInput(node, 3) == rank;
  if (internal::HasWord("Conv ConvInteger ConvTranspose MaxUnpool", name)) {
    return rank >= 3 && RankOfInput(node, 1) == rank;
  }
  if (name == "Gemm") return rank == 2 && RankOfInput(node, 1) == 2;
  if (internal::HasWord("RNN GRU LSTM", name)) return rank == 3;
  if (name == "GatherND") return node.Integer("batch_dims", 0) >= 0 && RankOfInput(node, 1) > 0;
  if (name != "LayerNormalization") return true;
  return node.Integer("axis", -1) >= -rank && node.Integer("axis", -1) < rank;
}

// ONNX's inference trusts a model in these points, and would divide by zero or read out of bounds.
Status CheckForInference(const OnnxNode& node) {
  for (const char* name : {"strides", "dilations", "kernel_shape", "blocksize", "group"}) {
    if (!node.numbers.contains(name)) continue;
    for (const double value : node.numbers.at(name)) {
      if (value < 1 || value > INT32_MAX) return internal::Invalid("{} holds {}", name, value);
    }
  }
  if (!HasFittingRanks(node)) return internal::Invalid("an input has the wrong rank");
  const std::string& name = node.operation;
  const bool takes_shape = internal::HasWord("Reshape Expand ConstantOfShape", name);
  if (takes_shape && (node.inputs.empty() || !node.inputs.back() || !node.inputs.back()->values)) {
    return internal::Invalid("it is computed from data");
  }
  if (internal::HasWord("SplitToSequence STFT DFT", name) || name.starts_with("Sequence")) {
    return internal::Invalid("sequences and signals are not followed");
  }
  return {};
}

// A node as the installed ONNX knows it, with its inputs.
struct InferableNode {
  onnx::NodeProto proto;
  std::vector<const OnnxTensor*> inputs;
  OnnxTensor split;  // An input that is made here.
  const onnx::OpSchema* schema = nullptr;
};

// Since opset 18, reductions take their axes as an input.
Status MoveAxesToAttribute(const OnnxNode& node, InferableNode& inferable) {
  const OnnxTensor* axes = node.Input(1);
  if (axes != nullptr && !axes->values) return internal::Invalid("it is computed from data");
  inferable.inputs.resize(1);
  if (axes == nullptr || axes->values->empty()) return {};
  onnx::AttributeProto& attribute = *inferable.proto.add_attribute();
  attribute.set_name("axes");
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const double axis : *axes->values) attribute.add_ints(OnnxInteger(axis));
  return {};
}

// Since opset 18, the last of equal parts may be smaller.
void SpellOutSplit(const OnnxNode& node, InferableNode& inferable) {
  const std::vector<int64_t>& dims = node.inputs[0]->dims;
  const int64_t axis = node.Integer("axis", 0) + (node.Integer("axis", 0) < 0 ? dims.size() : 0);
  const int parts = inferable.proto.output_size();
  if (axis < 0 || axis >= std::ssize(dims) || parts == 0) return;
  const auto size = static_cast<double>(dims[axis]);
  std::vector<double> sizes(parts, std::ceil(size / parts));
  sizes.back() = size - sizes.front() * (parts - 1);
  inferable.split = {static_cast<OnnxType>(TensorProto::INT64), {parts}, sizes};
  inferable.inputs = {node.inputs[0], &inferable.split};
  auto& attributes = *inferable.proto.mutable_attribute();
  attributes.erase(std::remove_if(attributes.begin(), attributes.end(),
                                  [](const auto& entry) { return entry.name() == "num_outputs"; }),
                   attributes.end());
}

bool SaysNothingOfShape(const onnx::AttributeProto& attribute) {
  const auto& ints = attribute.ints();
  return internal::HasWord(kHarmlessAttributes, attribute.name()) ||
         (attribute.name() == "noop_with_empty_axes" && attribute.i() == 0) ||
         (attribute.name() == "keep_aspect_ratio_policy" && attribute.s() == "stretch") ||
         (attribute.name() == "dilations" &&
          std::count(ints.begin(), ints.end(), 1) == ints.size());
}

Status MakeInferable(const OnnxNode& node, int opset, InferableNode& inferable) {
  std::string name = node.operation;
  if (internal::HasWord("LessOrEqual GreaterOrEqual", name)) name = "Less";
  if (internal::HasWord("BitwiseAnd BitwiseOr BitwiseXor", name)) name = "Add";
  inferable.proto.set_op_type(name);
  inferable.schema = onnx::OpSchemaRegistry::Schema(name, opset, onnx::ONNX_DOMAIN);
  if (inferable.schema == nullptr) return internal::Invalid("the ONNX library does not know it");

  const auto& known = inferable.schema->attributes();
  auto& attributes = *inferable.proto.mutable_attribute();
  for (int i = attributes.size(); i-- > 0;) {
    if (!known.contains(attributes[i].name()) && SaysNothingOfShape(attributes[i])) {
      attributes.DeleteSubrange(i, 1);
    }
  }
  if (name.starts_with("Reduce") && known.contains("axes")) {
    PLANREG_TRY(MoveAxesToAttribute(node, inferable));
  }
  if (name == "Split" && node.numbers.contains("num_outputs") && node.Input(0) != nullptr) {
    SpellOutSplit(node, inferable);
  }

  inferable.proto.clear_input();
  const auto& formals = inferable.schema->inputs();
  for (size_t i = 0; i < inferable.inputs.size(); ++i) {
    const bool may_be_absent =
        i < formals.size() && formals[i].GetOption() == onnx::OpSchema::Optional;
    if (!inferable.inputs[i] && !may_be_absent) return internal::Invalid("input {} is missing", i);
    inferable.proto.add_input(inferable.inputs[i] != nullptr ? std::to_string(i) : "");
  }
  // Inference counts absent inputs at the end as given.
  while (!inferable.inputs.empty() && inferable.inputs.back() == nullptr) {
    inferable.inputs.pop_back();
    inferable.proto.mutable_input()->RemoveLast();
  }
  return {};
}

// Throws what ONNX throws.
std::vector<onnx::TypeProto> RunInference(InferableNode& node) {
  std::deque<onnx::TypeProto> types;
  std::deque<TensorProto> constants;
  std::unordered_map<std::string, onnx::TypeProto*> types_by_name;
  std::unordered_map<std::string, const TensorProto*> constants_by_name;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const OnnxTensor* input = node.inputs[i];
    if (input == nullptr) continue;
    onnx::TypeProto::Tensor& type = *types.emplace_back().mutable_tensor_type();
    type.set_elem_type(static_cast<int32_t>(input->type));
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const int64_t size : input->dims) shape.add_dim()->set_dim_value(size);
    types_by_name[std::to_string(i)] = &types.back();
    if (input->values && WriteValues(*input, constants.emplace_back())) {
      constants_by_name[std::to_string(i)] = &constants.back();
    }
  }
  node.schema->Verify(node.proto);
  onnx::shape_inference::InferenceContextImpl context(node.proto, types_by_name, constants_by_name,
                                                      {});
  node.schema->GetTypeAndShapeInferenceFunction()(context);
  return std::move(context.allOutputTypes_);
}

}  // namespace

Result<OnnxTensor> ReadOnnxTensor(const TensorProto& proto) {
  OnnxTensor tensor = {static_cast<OnnxType>(proto.data_type()),
                       {proto.dims().begin(), proto.dims().end()}};
  if (std::any_of(tensor.dims.begin(), tensor.dims.end(), [](int64_t size) { return size < 0; })) {
    return internal::Invalid("the tensor {} has a negative size", internal::Quoted(proto.name()));
  }
  const double count = OnnxElementCount(tensor.dims);
  if (count > kMaxOnnxValues) return tensor;
  std::vector<double> values = StoredValues(proto);
  if (static_cast<double>(values.size()) == count) tensor.values = std::move(values);
  return tensor;
}

std::optional<OnnxTensor> TensorOfOnnxType(const onnx::TypeProto& type) {
  if (!type.tensor_type().has_shape()) return std::nullopt;
  OnnxTensor tensor = {static_cast<OnnxType>(type.tensor_type().elem_type())};
  for (const auto& dim : type.tensor_type().shape().dim()) {
    if (!dim.has_dim_value() || dim.dim_value() < 0) return std::nullopt;
    tensor.dims.push_back(dim.dim_value());
  }
  return tensor;
}

OnnxNode DescribeOnnxNode(const onnx::NodeProto& proto) {
  const bool is_standard = proto.domain().empty() || proto.domain() == "ai.onnx";
  OnnxNode node = {
      is_standard ? proto.op_type() : proto.domain() + '.' + proto.op_type(),
      proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name()};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    std::vector<double>& numbers = node.numbers[attribute.name()];
    numbers.assign(attribute.ints().begin(), attribute.ints().end());
    numbers.insert(numbers.end(), attribute.floats().begin(), attribute.floats().end());
    if (attribute.has_i()) numbers = {static_cast<double>(attribute.i())};
    if (attribute.has_f()) numbers = {attribute.f()};
    if (attribute.has_s()) node.texts[attribute.name()] = attribute.s();
    if (attribute.has_t()) {
      const Result<OnnxTensor> tensor = ReadOnnxTensor(attribute.t());
      numbers = tensor.ok() && tensor->values ? *tensor->values : std::vector<double>{NAN};
    }
    // Writers of proto3 leave out a zero.
    const bool is_scalar = attribute.type() == onnx::AttributeProto::INT ||
                           attribute.type() == onnx::AttributeProto::FLOAT;
    if (is_scalar && numbers.empty()) numbers = {0};
  }
  return node;
}

Result<std::vector<std::optional<OnnxTensor>>> InferOnnxOutputs(const onnx::NodeProto& proto,
                                                                const OnnxNode& node, int opset) {
  std::vector<std::optional<OnnxTensor>> outputs;
  if (internal::HasWord(kShapeKeepingOperations, node.operation) && node.Input(0) != nullptr) {
    outputs.emplace_back(OnnxTensor{node.inputs[0]->type, node.inputs[0]->dims});
    return outputs;
  }
  PLANREG_TRY(CheckForInference(node));
  InferableNode inferable = {proto, node.inputs};
  PLANREG_TRY(MakeInferable(node, opset, inferable));
  try {
    for (const auto& type : RunInference(inferable)) outputs.push_back(TensorOfOnnxType(type));
  } catch (const std::exception& error) {
    return internal::Invalid("ONNX says {}", internal::Quoted(error.what()));
  }
  if (outputs.empty() || !outputs[0]) return internal::Invalid("it is computed from data");
  if (node.operation == "Reshape" &&
      OnnxElementCount(outputs[0]->dims) != OnnxElementCount(node.inputs[0]->dims)) {
    return internal::Invalid("the model asks for a shape that does not fit these input sizes");
  }
  return outputs;
}

}  // namespace planreg::importer
