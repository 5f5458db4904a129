#include "importer/readers/onnx/onnx_layers.h"

#include <algorithm>

#include "lib/base/error.h"
#include "lib/problem/descriptor.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

// A node's problem, before its type and direction are chosen.
struct OnnxLayer {
  ProblemText problem;
  bool has_bias = false;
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

int64_t LeadingPadding(const OnnxNode& node, const ConvAxis& axis, size_t index) {
  const bool is_transposed = node.operation == "ConvTranspose";
  const std::string mode = node.texts.contains("auto_pad") ? node.texts.at("auto_pad") : "";
  if (!mode.starts_with("SAME") && !node.numbers.contains("output_shape")) {
    return node.Integer("pads", 0, index);
  }
  const int64_t extra = std::clamp<int64_t>(node.Integer("output_padding", 0, index), 0, INT32_MAX);
  const int64_t total = std::max<int64_t>(TotalPadding(axis, is_transposed) + extra, 0);
  return mode == "SAME_UPPER" ? total / 2 : total - total / 2;
}

Result<OnnxLayer> ReadOnnxConv(const OnnxNode& node, const std::vector<int64_t>& dst) {
  const bool is_transposed = node.operation == "ConvTranspose";
  const std::vector<int64_t>& src = node.inputs[0]->dims;
  const std::vector<int64_t>& weights = node.inputs[1]->dims;
  if (src.size() > 5 || dst.size() != src.size()) {
    return internal::Invalid("only one to three spatial dimensions are supported");
  }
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
    axis.padding = LeadingPadding(node, axis, i);
    axes.push_back(axis);
  }
  return OnnxLayer{{is_transposed ? "deconv" : "conv", {}, ConvDescriptor(shape, axes)},
                   node.Input(2) != nullptr};
}

std::string MatmulDescriptor(std::span<const int64_t> src, std::span<const int64_t> weights) {
  return internal::JoinSizes(src) + ':' + internal::JoinSizes(weights);
}

OnnxLayer ReadOnnxGemm(const OnnxNode& node) {
  OnnxLayer layer = {{"matmul"}, node.Input(2) != nullptr && node.Number("beta", 1) != 0};
  std::vector<int64_t> src = node.inputs[0]->dims;
  std::vector<int64_t> weights = node.inputs[1]->dims;
  if (node.Integer("transA", 0) != 0) {
    std::reverse(src.begin(), src.end());
    layer.problem.Set("stag", "ba");
  }
  if (node.Integer("transB", 0) != 0) {
    std::reverse(weights.begin(), weights.end());
    layer.problem.Set("wtag", "ba");
  }
  layer.problem.descriptor = MatmulDescriptor(src, weights);
  if (const auto alpha = static_cast<float>(node.Number("alpha", 1)); alpha != 1) {
    layer.problem.Set("attr-scales", fmt::format("wei:common:{}", alpha));
  }
  if (layer.has_bias) {
    const std::vector<int64_t>& bias = node.inputs[2]->dims;
    const bool has_rows = bias.size() > 1 && bias.front() > 1;
    const bool has_columns = !bias.empty() && (bias.back() > 1 || weights.back() == 1);
    layer.problem.Set("bia-mask", std::to_string((has_rows ? 1 : 0) + (has_columns ? 2 : 0)));
  }
  return layer;
}

// As in NumPy, a vector is one row or one column, and missing batch dimensions are 1.
OnnxLayer ReadOnnxMatMul(const OnnxNode& node) {
  std::vector<int64_t> src = node.inputs[0]->dims;
  std::vector<int64_t> weights = node.inputs[1]->dims;
  if (weights.size() == 1) weights.push_back(1);
  const size_t rank = std::max(src.size(), weights.size());
  src.insert(src.begin(), rank - src.size(), 1);
  weights.insert(weights.begin(), rank - weights.size(), 1);
  return {{"matmul", {}, MatmulDescriptor(src, weights)}};
}

Result<OnnxLayer> ReadOnnxBatchNorm(const OnnxNode& node) {
  const std::vector<int64_t>& dims = node.inputs[0]->dims;
  if (dims.size() < 2 || dims.size() > 5 || node.Integer("spatial", 1) == 0) {
    return internal::Invalid("only channels with up to three spatial dimensions are supported");
  }
  const auto epsilon = static_cast<float>(node.Number("epsilon", 1e-5));
  return OnnxLayer{{"bnorm", {}, fmt::format("{}eps{}", BatchNormDescriptor(dims), epsilon)}};
}

Result<OnnxLayer> ReadOnnxLayer(const OnnxNode& node, const OnnxTensor& output) {
  if (node.operation == "Gemm") return ReadOnnxGemm(node);
  if (node.operation == "MatMul") return ReadOnnxMatMul(node);
  if (node.operation == "BatchNormalization") return ReadOnnxBatchNorm(node);
  return ReadOnnxConv(node, output.dims);
}

Result<std::vector<std::string>> TypesOfLayer(OnnxType stored, const ModelUse& use) {
  using Types = std::vector<std::string>;
  if (stored == OnnxType::kFloat) return use.types.empty() ? Types{"f32"} : use.types;
  if (stored == OnnxType::kHalf) return Types{"f16"};
  if (stored == OnnxType::kBfloat16) return Types{"bf16"};
  if (stored == OnnxType::kDouble) return Types{"f64"};
  return internal::Invalid("only floating-point layers are read");
}

// A batch norm's one backward pass gives the gradients of its data and of its weights.
std::vector<std::string> DirectionsOfLayer(const OnnxNode& node, const std::string& operation,
                                           const ModelUse& use) {
  if (operation == "matmul") return {""};
  if (use.directions.empty()) return {node.Integer("training_mode", 0) != 0 ? "fwd_d" : "fwd_i"};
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

Translation TranslateOnnxNode(const OnnxNode& node, const Result<OnnxTensor>& output,
                              const ModelUse& use) {
  std::vector<ProblemText> problems;
  if (!internal::HasWord("Conv ConvTranspose Gemm MatMul BatchNormalization", node.operation)) {
    return problems;
  }
  if (!output.ok()) return output.status();
  PLANREG_ASSIGN(const OnnxLayer layer, ReadOnnxLayer(node, *output));
  PLANREG_ASSIGN(const std::vector<std::string> types, TypesOfLayer(node.inputs[0]->type, use));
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
