// The reference of an operation that sums products.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "importer/operations/operation.h"
#include "lib/base/error.h"
#include "lib/problem/operation.h"

namespace planreg::importer {
namespace {

void BiasGradientSums(const HostTensor& diff_dst, HostTensor* diff_bias) {
  const int64_t channels = diff_dst.dims[1];
  const int64_t planes = diff_dst.dims[0] * channels;
  const int64_t plane_size = std::ssize(diff_dst.values) / planes;
  std::vector<double> sums(channels);
  for (int64_t plane = 0; plane < planes; ++plane) {
    const float* first = &diff_dst.values[plane * plane_size];
    sums[plane % channels] += std::accumulate(first, first + plane_size, 0.0);
  }
  diff_bias->values.assign(sums.begin(), sums.end());
}

double Activate(const PostOp& op, double x) {
  switch (op.kind) {
    case PostOpKind::kRelu:
      return x > 0 ? x : op.alpha * x;
    case PostOpKind::kClip:
      return std::min<double>(std::max<double>(x, op.alpha), op.beta);
    case PostOpKind::kGeluErf:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case PostOpKind::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    default:
      return x / (1 + std::exp(-op.alpha * x));
  }
}

// Applies the formula in traits.h to an output's sums, one step at a time.
class HostEpilogue {
 public:
  HostEpilogue(const Problem& problem, const InputsByName& inputs, HostTensor* output)
      : traits_(problem.traits()),
        inputs_(inputs),
        output_(*output),
        channel_axis_(internal::OperationOf(problem).has_rows ? output->dims.size() - 1 : 1) {}

  void Apply() {
    const auto add = [](float x, float y) { return x + y; };
    const auto multiply = [](float x, float y) { return x * y; };
    Quantize(traits_.src_scale, "src_scale", multiply);
    Quantize(traits_.wei_scale, "wei_scale", multiply);
    Combine("bia", traits_.bias_granularity, add);
    for (int i = 0; i < kMaxPostOps && traits_.post_ops[i].kind != PostOpKind::kNone; ++i) {
      const PostOp& op = traits_.post_ops[i];
      if (op.kind == PostOpKind::kSum) {
        Combine(output_.name, Granularity::kPerTensor,
                [&](float x, float earlier) { return x + op.scale * (earlier - op.beta); });
      } else if (op.kind == PostOpKind::kAdd) {
        Combine(internal::kOperandNames[i], op.granularity, add);
      } else if (op.kind == PostOpKind::kMul) {
        Combine(internal::kOperandNames[i], op.granularity, multiply);
      } else {
        for (float& x : output_.values) x = static_cast<float>(op.scale * Activate(op, x));
      }
    }
    Quantize(traits_.dst_scale, "dst_scale", [](float x, float y) { return x / y; });
    Quantize(traits_.dst_zero_point, "dst_zero_point", add);
  }

 private:
  // Replaces each x by function(x, its element of the operand), if the problem has that operand.
  template <typename Function>
  void Combine(std::string_view name, Granularity granularity, Function function) {
    const auto found = inputs_.find(name);
    if (found == inputs_.end()) return;
    int64_t run = 1;  // How many outputs in a row share an element.
    if (granularity == Granularity::kCommon) run = std::ssize(output_.values);
    if (granularity == Granularity::kPerRow) run = output_.dims.back();
    if (granularity == Granularity::kPerChannel) {
      run = ElementCount({output_.dims.begin() + channel_axis_ + 1, output_.dims.end()});
    }
    for (auto x = output_.values.begin(); x != output_.values.end();) {
      for (const float operand : found->second->values) {
        for (int64_t i = 0; i < run; ++i, ++x) *x = function(*x, operand);
      }
    }
  }

  template <typename T, typename Function>
  void Quantize(const Quantization<T>& quantization, std::string_view name, Function function) {
    if (quantization.granularity == Granularity::kCommon) {
      for (float& x : output_.values) x = function(x, static_cast<float>(quantization.value));
    } else {
      Combine(name, quantization.granularity, function);
    }
  }

  const Traits& traits_;
  const InputsByName& inputs_;
  HostTensor& output_;
  size_t channel_axis_;
};

Status ComputeOutput(const Problem& problem, const Product& product, bool is_main,
                     const InputsByName& inputs, HostTensor* output) {
  output->values.resize(ElementCount(output->dims));
  const HostTensor* a = inputs.at(product.a);
  if (product.b.empty()) {
    if (is_main) output->values = a->values;
    if (!is_main && !a->values.empty()) BiasGradientSums(*a, output);
    return {};
  }
  HostTensor centred;
  if (const auto& zero_point = problem.traits().src_zero_point;
      zero_point.granularity == Granularity::kCommon) {
    centred = *a;
    for (float& x : centred.values) x -= static_cast<float>(zero_point.value);
    a = &centred;
  }
  const HostTensor& b = *inputs.at(product.b);
  if (!a->values.empty() && !b.values.empty() && !output->values.empty()) {
    PLANREG_TRY(ToolsFor(problem).sums(problem, *a, b, output));
  }
  if (is_main) HostEpilogue(problem, inputs, output).Apply();
  return {};
}

}  // namespace

Result<std::vector<HostTensor>> ProductOutputs(const Problem& problem, const InputsByName& inputs) {
  const std::vector<Product> products = ToolsFor(problem).products(problem);
  std::vector<HostTensor> outputs;
  for (const internal::TensorInfo& info : internal::TensorsOf(problem)) {
    for (const Product& product : products) {
      if (!info.is_written || product.output != info.name) continue;
      outputs.push_back(EmptyTensor(info));
      const bool is_main = &product == &products.front();
      PLANREG_TRY(ComputeOutput(problem, product, is_main, inputs, &outputs.back()));
    }
  }
  return outputs;
}

}  // namespace planreg::importer
