#include "importer/readers/onnx/onnx_forms.h"

#include <algorithm>
#include <numeric>

#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kLinearRoles =
    "src src_scale src_zero wei wei_scale wei_zero dst_scale dst_zero bias";

constexpr OnnxForm kOnnxForms[] = {
    {"Conv", "Conv", "src wei bias"},
    {"ConvInteger", "Conv", "src wei src_zero wei_zero"},
    {"QLinearConv", "Conv", kLinearRoles},
    {"com.microsoft.QLinearConv", "Conv", kLinearRoles},
    {"com.microsoft.FusedConv", "Conv", "src wei bias addend"},
    {"com.microsoft.NhwcConv", "Conv", "src wei bias"},
    {"com.microsoft.NhwcFusedConv", "Conv", "src wei bias addend"},
    {"com.microsoft.nchwc.Conv", "Conv", "src wei bias addend"},
    {"com.ms.internal.nhwc.Conv", "Conv", "src wei bias"},
    {"com.ms.internal.nhwc.QLinearConv", "Conv", kLinearRoles},
    {"ConvTranspose", "ConvTranspose", "src wei bias"},
    {"com.ms.internal.nhwc.ConvTranspose", "ConvTranspose", "src wei bias"},
    {"com.ms.internal.nhwc.QLinearConvTranspose", "ConvTranspose", kLinearRoles},
    {"Gemm", "Gemm", "src wei bias"},
    {"com.microsoft.FusedGemm", "Gemm", "src wei bias"},
    {"com.microsoft.QGemm", "Gemm",
     "src src_scale src_zero wei wei_scale wei_zero bias dst_scale dst_zero"},
    {"MatMul", "MatMul", "src wei"},
    {"MatMulInteger", "MatMul", "src wei src_zero wei_zero"},
    {"QLinearMatMul", "MatMul", kLinearRoles},
    {"com.microsoft.DynamicQuantizeMatMul", "MatMul", "src wei wei_scale wei_zero bias"},
    {"com.microsoft.MatMulIntegerToFloat", "MatMul",
     "src wei src_scale wei_scale src_zero wei_zero bias"},
    {"com.microsoft.FusedMatMul", "MatMul", "src wei"},
    {"com.microsoft.FusedMatMulActivation", "MatMul", "src wei"},
    {"com.microsoft.TransposeMatMul", "MatMul", "src wei"},
    {"com.microsoft.GemmFastGelu", "MatMul", "src wei bias"}};

}  // namespace

std::string OnnxOperand::Tag(size_t rank) const {
  if (std::is_sorted(stored_axes.begin(), stored_axes.end())) return "";
  std::string tag(rank, 'a');
  std::iota(tag.begin(), tag.end(), 'a');
  const size_t leading = rank - stored_axes.size();
  for (size_t axis = 0; axis < stored_axes.size(); ++axis) {
    tag[leading + stored_axes[axis]] = static_cast<char>('a' + leading + axis);
  }
  return tag;
}

std::string_view OnnxForm::RoleOf(size_t input) const {
  const std::vector<std::string_view> words = internal::SplitWords(roles);
  return input < words.size() ? words[input] : "";
}

const OnnxTensor* OnnxForm::Input(const OnnxNode& node, std::string_view role) const {
  const std::vector<std::string_view> words = internal::SplitWords(roles);
  const auto found = std::find(words.begin(), words.end(), role);
  return found == words.end() ? nullptr : node.Input(found - words.begin());
}

bool OnnxForm::IsChannelsLast(const OnnxNode& node) const {
  return internal::LowerCase(name).find("nhwc") != std::string::npos ||
         node.Integer("channels_last", 0) != 0;
}

OnnxOperand OnnxForm::Operand(const OnnxNode& node, std::string_view role) const {
  const std::vector<int64_t>& stored = Input(node, role)->dims;
  const bool is_source = role == "src";
  std::vector<size_t> axes(stored.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (axes.size() >= 2) {
    if (is_source ? IsChannelsLast(node) : name.ends_with(".NhwcConv")) {
      std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
    }
    if (node.Integer(is_source ? "transBatchA" : "transBatchB", 0) != 0) {
      std::rotate(axes.begin(), axes.begin() + 1, axes.end() - 1);
    }
    if (node.Integer(is_source ? "transA" : "transB", 0) != 0) {
      std::swap(axes.back(), axes[axes.size() - 2]);
    }
  }
  OnnxOperand operand = {{}, axes};
  for (const size_t axis : axes) operand.dims.push_back(stored[axis]);
  return operand;
}

OnnxType OnnxForm::OutputType(const OnnxNode& node) const {
  if (const OnnxTensor* zero = Input(node, "dst_zero")) return zero->type;
  const OnnxType source = Input(node, "src")->type;
  if (!IsEightBitInteger(source)) return source;
  const OnnxTensor* scale = Input(node, "src_scale");
  return scale != nullptr ? scale->type : OnnxType::kInt32;
}

const OnnxForm* FindOnnxForm(std::string_view operation) {
  for (const OnnxForm& form : kOnnxForms) {
    if (form.name == operation) return &form;
  }
  return nullptr;
}

}  // namespace planreg::importer
