#include "importer/readers/onnx/onnx_inference.h"

#include <onnx/common/version.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "importer/readers/onnx/onnx_forms.h"
#include "importer/readers/onnx/onnx_protos.h"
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
    "antialias block_size num_outputs output_dtype precision round_mode saturate";

constexpr int kOpsetOfPlainForms = 13;
constexpr std::string_view kFromData =
    "it depends on values that are known only when the model runs";

Status UnknownToOnnx(std::string_view what) {
  return internal::Invalid("ONNX {}, which planreg infers with, {}", onnx::LAST_RELEASE_VERSION,
                           what);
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
  if (internal::HasWord("Conv ConvTranspose MaxUnpool", name)) {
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
    return internal::Invalid("{}", kFromData);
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
  if (axes != nullptr && !axes->values) return internal::Invalid("{}", kFromData);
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
  if (node.IsQuantizing() || node.IsDequantizing()) {
    name = name.substr(name.rfind('.') + 1);
    opset = std::max(opset, kOpsetOfPlainForms);
  }
  inferable.proto.set_op_type(name);
  inferable.proto.clear_domain();
  inferable.schema = onnx::OpSchemaRegistry::Schema(name, opset, onnx::ONNX_DOMAIN);
  if (inferable.schema == nullptr) {
    if (onnx::OpSchemaRegistry::Schema(name) == nullptr) return UnknownToOnnx("does not know it");
    return internal::Invalid(
        "the model's opset, {}, has no such operation, so it is a runtime's own", opset);
  }

  const auto& known = inferable.schema->attributes();
  auto& attributes = *inferable.proto.mutable_attribute();
  for (int i = attributes.size(); i-- > 0;) {
    const std::string& attribute = attributes[i].name();
    if (known.contains(attribute) || attribute.starts_with("__")) continue;
    if (!SaysNothingOfShape(attributes[i])) {
      return UnknownToOnnx("does not know its attribute " + internal::Quoted(attribute));
    }
    attributes.DeleteSubrange(i, 1);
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

using OnnxOutputs = std::vector<std::optional<OnnxTensor>>;

// Sizes, axes and scales are short lists.
bool NeedsUnknownValues(const OnnxNode& node) {
  return internal::HasWord("NonZero Unique NonMaxSuppression Compress", node.operation) ||
         (node.operation != "Einsum" &&
          std::any_of(node.inputs.begin(), node.inputs.end(), [](const OnnxTensor* input) {
            return input != nullptr && input->dims.size() <= 1 && !input->values;
          }));
}

Result<OnnxOutputs> AskOnnx(const onnx::NodeProto& proto, const OnnxNode& node, int opset) {
  PLANREG_TRY(CheckForInference(node));
  InferableNode inferable = {proto, node.inputs};
  PLANREG_TRY(MakeInferable(node, opset, inferable));
  OnnxOutputs outputs;
  try {
    for (const onnx::TypeProto& type : RunInference(inferable)) {
      const DeclaredTensor tensor = ReadOnnxType(type);
      outputs.emplace_back();
      if (tensor.is_whole()) outputs.back() = OnnxTensor{tensor.type, *tensor.dims};
    }
  } catch (const std::exception& error) {
    return internal::Invalid("ONNX says {}", internal::Quoted(error.what()));
  }
  if (outputs.empty() || !outputs[0]) {
    return NeedsUnknownValues(node) ? internal::Invalid("{}", kFromData)
                                    : UnknownToOnnx("gives no sizes for this operation");
  }
  if (node.operation == "Reshape" &&
      OnnxElementCount(outputs[0]->dims) != OnnxElementCount(node.inputs[0]->dims)) {
    return internal::Invalid("the model asks for a shape that does not fit these input sizes");
  }
  return outputs;
}

// Asks about the plain operation, on the two operands alone.
Result<OnnxOutputs> AskAboutPlainForm(const OnnxForm& form, const onnx::NodeProto& proto,
                                      OnnxNode node) {
  if (!form.Input(node, "src") || !form.Input(node, "wei")) {
    return internal::Invalid("an operand is missing");
  }
  const OnnxType type = form.OutputType(node);
  const OnnxOperand source = form.Operand(node, "src");
  const OnnxTensor src = {OnnxType::kFloat, source.dims};
  const OnnxTensor wei = {OnnxType::kFloat, form.Operand(node, "wei").dims};
  node.operation = form.plain;
  node.inputs = {&src, &wei};

  onnx::NodeProto plain;
  plain.add_output("y");
  // With SAME padding the output padding is a part of the output's size. ONNX would add it again.
  const bool is_same =
      node.texts.contains("auto_pad") && node.texts.at("auto_pad").starts_with("SAME");
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (internal::HasWord("auto_pad dilations group kernel_shape output_shape pads strides",
                          attribute.name()) ||
        (attribute.name() == "output_padding" && !is_same)) {
      *plain.add_attribute() = attribute;
    }
  }
  PLANREG_ASSIGN(OnnxOutputs outputs, AskOnnx(plain, node, kOpsetOfPlainForms));
  outputs[0]->type = type;
  std::vector<int64_t>& dims = outputs[0]->dims;
  if (form.IsChannelsLast(node) && dims.size() > 2) {
    std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  }
  return outputs;
}

// Newer opsets choose these types otherwise than the installed ONNX knows.
void SetQuantizedType(const OnnxNode& node, OnnxTensor& output) {
  if (node.IsDequantizing()) {
    output.type = node.inputs[1]->type;
    if (IsEightBitInteger(node.inputs[0]->type) && node.inputs[1]->dims.size() <= 1) {
      output.dequantized_from = QuantizationOf(node.inputs[0]->type, node.Input(1), node.Input(2));
    }
  }
  if (const int64_t type = node.Integer("output_dtype", 0); type != 0) {
    output.type = static_cast<OnnxType>(type);
  }
}

}  // namespace

Result<OnnxOutputs> InferOnnxOutputs(const onnx::NodeProto& proto, const OnnxNode& node,
                                     int opset) {
  if (internal::HasWord(kShapeKeepingOperations, node.operation) && node.Input(0) != nullptr) {
    return OnnxOutputs{OnnxTensor{node.inputs[0]->type, node.inputs[0]->dims}};
  }
  if (const OnnxForm* form = FindOnnxForm(node.operation))
    return AskAboutPlainForm(*form, proto, node);
  PLANREG_ASSIGN(OnnxOutputs outputs, AskOnnx(proto, node, opset));
  if (node.IsQuantizing() || node.IsDequantizing()) SetQuantizedType(node, *outputs[0]);
  // Runtimes move these in front of a DequantizeLinear.
  if (internal::HasWord("Flatten Identity Reshape Squeeze Transpose Unsqueeze", node.operation)) {
    outputs[0]->dequantized_from = node.inputs[0]->dequantized_from;
  }
  return outputs;
}

Status CheckInferredOutput(const OnnxNode& node, const OnnxTensor& output) {
  if (node.Integer("ceil_mode", 0) == 0 || node.Input(0) == nullptr) return {};
  const std::vector<int64_t>& input = node.inputs[0]->dims;
  for (size_t axis = 2; axis < std::min(input.size(), output.dims.size()); ++axis) {
    const double start =
        static_cast<double>(output.dims[axis] - 1) * node.Number("strides", 1, axis - 2);
    if (start < static_cast<double>(input[axis]) + node.Number("pads", 0, axis - 2)) continue;
    return UnknownToOnnx("counts a last window that starts in the padding, and runtimes do not");
  }
  return {};
}

}  // namespace planreg::importer
