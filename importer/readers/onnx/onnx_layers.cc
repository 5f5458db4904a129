#include "importer/readers/onnx/onnx_layers.h"

#include <algorithm>
#include <array>
#include <optional>

#include "importer/readers/onnx/onnx_forms.h"
#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// A node's problem, before its type and direction are chosen.
struct OnnxLayer {
  ProblemText problem;
  bool has_bias = false;
  std::string alpha;  // A factor on the product; empty for 1.
};

// The padding of both sides that takes the axis from its input to its output.
int64_t TotalPadding(const ConvAxis& axis, bool is_transposed) {
  const auto span =
      static_cast<double>(axis.filter - 1) * static_cast<double>(axis.dilation + 1) + 1;
  const auto [few, many] =
      is_transposed ? std::pair(axis.input, axis.output) : std::pair(axis.output, axis.input);
  return OnnxInteger(static_cast<double>(few - 1) * static_cast<double>(axis.stride) + span -
                     static_cast<double>(many));
}

int64_t LeadingPadding(const OnnxNode& node, const ConvAxis& axis, size_t index,
                       bool is_transposed) {
  const std::string mode = node.texts.contains("auto_pad") ? node.texts.at("auto_pad") : "";
  if (!mode.starts_with("SAME") && !node.numbers.contains("output_shape")) {
    return node.Integer("pads", 0, index);
  }
  const int64_t extra = std::clamp<int64_t>(node.Integer("output_padding", 0, index), 0, INT32_MAX);
  const int64_t total = std::max<int64_t>(TotalPadding(axis, is_transposed) + extra, 0);
  return mode == "SAME_UPPER" ? total / 2 : total - total / 2;
}

Result<OnnxLayer> ReadOnnxConv(const OnnxForm& form, const OnnxNode& node,
                               std::vector<int64_t> dst) {
  const bool is_transposed = form.plain == "ConvTranspose";
  const std::vector<int64_t> src = form.Operand(node, "src").dims;
  const std::vector<int64_t> weights = form.Operand(node, "wei").dims;
  if (src.size() > 5 || dst.size() != src.size()) {
    return internal::Invalid("only one to three spatial dimensions are supported");
  }
  if (form.IsChannelsLast(node)) std::rotate(dst.begin() + 1, dst.end() - 1, dst.end());
  const ConvShape shape = {src[0], src[1], dst[1], node.Integer("group", 1)};
  if (is_transposed ? weights[0] != src[1] : weights[1] != src[1] / shape.groups) {
    return internal::Invalid("its weights do not fit an input of {} channels", src[1]);
  }
  std::vector<ConvAxis> axes;
  for (size_t i = 0; i + 2 < src.size(); ++i) {
    ConvAxis axis = {.input = src[i + 2],
                     .filter = weights[i + 2],
                     .stride = node.Integer("strides", 1, i),
                     .dilation = node.Integer("dilations", 1, i) - 1,
                     .output = dst[i + 2]};
    if (axis.output == 0) return internal::Invalid("its output is empty at these input sizes");
    axis.padding = LeadingPadding(node, axis, i, is_transposed);
    axes.push_back(axis);
  }
  OnnxLayer layer = {{is_transposed ? "deconv" : "conv", {}, ConvDescriptor(shape, axes)},
                     form.Input(node, "bias") != nullptr};
  if (form.IsChannelsLast(node)) {
    layer.problem.Set("stag", "axb");
    layer.problem.Set("dtag", "axb");
  }
  return layer;
}

// As in NumPy, a vector is one row or one column, and missing batch dimensions are 1.
OnnxLayer ReadOnnxProduct(const OnnxForm& form, const OnnxNode& node) {
  OnnxOperand src = form.Operand(node, "src");
  OnnxOperand weights = form.Operand(node, "wei");
  if (weights.dims.size() == 1) weights.dims.push_back(1);
  const size_t rank = std::max(src.dims.size(), weights.dims.size());
  src.dims.insert(src.dims.begin(), rank - src.dims.size(), 1);
  weights.dims.insert(weights.dims.begin(), rank - weights.dims.size(), 1);

  const OnnxTensor* bias = form.Input(node, "bias");
  OnnxLayer layer = {
      {"matmul", {}, internal::JoinSizes(src.dims) + ':' + internal::JoinSizes(weights.dims)},
      bias != nullptr && node.Number("beta", 1) != 0};
  layer.problem.Set("stag", src.Tag(rank));
  layer.problem.Set("wtag", weights.Tag(rank));
  if (const auto alpha = static_cast<float>(node.Number("alpha", 1)); alpha != 1) {
    layer.alpha = fmt::format("{}", alpha);
  }
  if (layer.has_bias && rank <= kMaxRank) {
    const bool has_rows = bias->dims.size() > 1 && bias->dims.front() > 1;
    const bool has_columns =
        !bias->dims.empty() && (bias->dims.back() > 1 || weights.dims.back() == 1);
    const int mask = ((has_rows ? 1 : 0) + (has_columns ? 2 : 0)) << (rank - 2);
    layer.problem.Set("bia-mask", std::to_string(mask));
  }
  return layer;
}

Result<OnnxLayer> ReadOnnxBatchNorm(const OnnxNode& node) {
  const std::vector<int64_t>& dims = node.inputs[0]->dims;
  if (dims.size() < 2 || dims.size() > 5 || node.Integer("spatial", 1) == 0) {
    return internal::Invalid("only channels with up to three spatial dimensions are supported");
  }
  const auto epsilon = static_cast<float>(node.Number("epsilon", 1e-5));
  return OnnxLayer{{"bnorm", {}, fmt::format("{}eps{}", BatchNormDescriptor(dims), epsilon)}};
}

// Empty for a type that no problem has.
std::string TypeWord(OnnxType type) {
  constexpr std::pair<OnnxType, std::string_view> kWords[] = {
      {OnnxType::kFloat, "f32"},  {OnnxType::kHalf, "f16"}, {OnnxType::kBfloat16, "bf16"},
      {OnnxType::kDouble, "f64"}, {OnnxType::kUint8, "u8"}, {OnnxType::kInt8, "s8"},
      {OnnxType::kInt32, "s32"}};
  for (const auto& [own, word] : kWords) {
    if (own == type) return std::string(word);
  }
  return "";
}

// The addend, which the caller puts in the output, and then the activation. One that planreg lacks
// keeps its name, by which the problem is refused.
std::string PostOpsOf(const OnnxForm& form, const OnnxNode& node) {
  const auto parameter = [&](size_t index, const std::string& attribute, double absent) {
    return static_cast<float>(
        node.Number("activation_params", node.Number(attribute, absent), index));
  };
  std::string activation =
      node.texts.contains("activation") ? internal::LowerCase(node.texts.at("activation")) : "";
  if (form.name.ends_with("FastGelu") || activation == "fastgelu") activation = "gelu_tanh";
  if (activation == "gelu") activation = "gelu_erf";
  if (activation == "sigmoid") activation = "logistic";
  if (activation == "leakyrelu")
    activation = fmt::format("relu:{}", parameter(0, "activation_alpha", 0.01));
  if (activation == "clip") {
    activation = fmt::format("clip:{}:{}", parameter(0, "activation_alpha", 0),
                             parameter(1, "activation_beta", 0));
  }
  if (form.Input(node, "addend") == nullptr) return activation;
  return activation.empty() ? "sum" : "sum+" + activation;
}

// The source, weights and output of an integer layer. Nothing for a floating-point one.
std::optional<std::array<OnnxQuantization, 3>> QuantizationsOf(const OnnxForm& form,
                                                               const OnnxNode& node) {
  const OnnxTensor& src = *form.Input(node, "src");
  const OnnxTensor& weights = *form.Input(node, "wei");
  if (IsQuantizedByNeighbours(node)) {
    const bool is_requantized = node.quantized_to && IsEightBitInteger(node.quantized_to->type);
    return std::array{*src.dequantized_from, *weights.dequantized_from,
                      is_requantized ? *node.quantized_to : OnnxQuantization{src.type}};
  }
  if (!IsEightBitInteger(weights.type)) return std::nullopt;
  const auto read = [&](OnnxType type, const std::string& role) {
    return QuantizationOf(type, form.Input(node, role + "_scale"),
                          form.Input(node, role + "_zero"));
  };
  // A floating-point source is quantised as the model runs.
  return std::array{IsEightBitInteger(src.type) ? read(src.type, "src")
                                                : OnnxQuantization{OnnxType::kUint8, 1, 1},
                    read(weights.type, "wei"), read(form.OutputType(node), "dst")};
}

// The values of scales and zero points are left out: they are no part of a problem's key.
void SetQuantizations(const std::array<OnnxQuantization, 3>& tensors, ProblemText& problem) {
  constexpr std::string_view kNames[] = {"src", "wei", "dst"};
  std::string types, scales, zero_points;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto add = [&](double count, std::string& list) {
      if (count == 0) return;
      list += fmt::format("{}{}:{}", list.empty() ? "" : "+", kNames[i],
                          count == 1 ? "common" : "per_oc");
    };
    types += (i == 0 ? "" : ":") + TypeWord(tensors[i].type);
    add(tensors[i].scales, scales);
    add(tensors[i].zero_points, zero_points);
  }
  problem.Set("dt", types);
  problem.Set("attr-scales", scales);
  problem.Set("attr-zero-points", zero_points);
}

// A batch norm's one backward pass gives the gradients of its data and of its weights.
std::vector<std::string> DirectionsOfLayer(const OnnxNode& node, const std::string& operation,
                                           const ModelUse& use) {
  if (operation == "matmul") return {""};
  // Before opset 14, a batch norm that trains shows it by its further outputs.
  const bool is_training = node.Integer("training_mode", 0) != 0 || node.output_count > 1;
  if (use.directions.empty()) return {is_training ? "fwd_d" : "fwd_i"};
  if (operation != "bnorm") return use.directions;
  std::vector<std::string> directions;
  for (const std::string& asked : use.directions) {
    const std::string own =
        asked.starts_with("bwd") ? "bwd_dw" : (asked == "fwd_i" ? asked : "fwd_d");
    if (std::find(directions.begin(), directions.end(), own) == directions.end()) {
      directions.push_back(own);
    }
  }
  return directions;
}

}  // namespace

bool IsQuantizedByNeighbours(const OnnxNode& node) {
  if (!internal::HasWord("Conv ConvTranspose Gemm MatMul", node.operation)) return false;
  if (node.Input(0) == nullptr || node.Input(1) == nullptr) return false;
  const std::optional<OnnxQuantization>& src = node.inputs[0]->dequantized_from;
  return src && src->scales == 1 && node.inputs[1]->dequantized_from;
}

Translation TranslateOnnxNode(const OnnxNode& node, const Result<OnnxTensor>& output,
                              const ModelUse& use) {
  std::vector<ProblemText> problems;
  const OnnxForm* form = FindOnnxForm(node.operation);
  if (form == nullptr && node.operation != "BatchNormalization") return problems;
  if (!output.ok()) return output.status();
  PLANREG_ASSIGN(OnnxLayer layer, form == nullptr ? ReadOnnxBatchNorm(node)
                                  : form->plain.starts_with("Conv")
                                      ? ReadOnnxConv(*form, node, output->dims)
                                      : ReadOnnxProduct(*form, node));
  if (form != nullptr) layer.problem.Set("attr-post-ops", PostOpsOf(*form, node));
  if (const auto tensors = form != nullptr ? QuantizationsOf(*form, node) : std::nullopt) {
    SetQuantizations(*tensors, layer.problem);
    if (layer.problem.operation != "matmul") layer.problem.Set("dir", "fwd_i");
    if (layer.has_bias) layer.problem.Set("bia-dt", TypeWord(form->Input(node, "bias")->type));
    return std::vector{std::move(layer.problem)};
  }

  if (!layer.alpha.empty()) layer.problem.Set("attr-scales", "wei:common:" + layer.alpha);
  const std::string stored = TypeWord(node.inputs[0]->type);
  if (!internal::HasWord("f32 f16 bf16 f64", stored)) {
    return internal::Invalid("only layers of f32, f16, bf16, f64 and 8-bit integers are read");
  }
  const std::vector<std::string> types =
      stored == "f32" && !use.types.empty() ? use.types : std::vector{stored};
  const std::string& operation = layer.problem.operation;
  for (const std::string& direction : DirectionsOfLayer(node, operation, use)) {
    for (const std::string& type : types) {
      ProblemText& problem = problems.emplace_back(layer.problem);
      problem.Set("dir", direction);
      problem.Set("dt", type);
      if (operation == "bnorm") problem.Set("flags", direction == "fwd_i" ? "GCH" : "CH");
      if (layer.has_bias && direction != "bwd_d") {
        problem.Set("bia-dt", internal::HasWord("f16 bf16 f64", type) ? type : "f32");
      }
    }
  }
  return problems;
}

}  // namespace planreg::importer
