#include "importer/operations/reference.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <map>
#include <new>
#include <numbers>
#include <numeric>

#include "importer/operations/bnorm/batch_norm.h"
#include "importer/operations/conv/reference_conv.h"
#include "importer/operations/input_ranges.h"
#include "importer/operations/onednn.h"
#include "importer/operations/products.h"
#include "lib/base/error.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {
namespace {

using InputsByName = std::map<std::string_view, const HostTensor*>;

std::vector<int64_t> UserDims(const internal::TensorInfo& info) {
  return {info.dims.begin(), info.dims.begin() + info.rank};
}

Result<InputsByName> MatchInputs(const Problem& problem, const std::vector<HostTensor>& inputs) {
  InputsByName matched;
  for (const internal::TensorInfo& info : internal::TensorsOf(problem)) {
    if (!info.is_read) continue;
    const auto found = std::find_if(inputs.begin(), inputs.end(),
                                    [&](const HostTensor& t) { return t.name == info.name; });
    if (found == inputs.end()) return internal::Invalid("the input {} is missing", info.name);
    if (found->dims != UserDims(info) || std::ssize(found->values) != ElementCount(found->dims)) {
      return internal::Invalid("the input {} does not have the problem's dimensions", info.name);
    }
    matched[info.name] = &*found;
  }
  return matched;
}

Status MatmulSums(const HostTensor& src, const HostTensor& wei, HostTensor* dst) {
  const int rank = static_cast<int>(dst->dims.size());
  const GemmGeometry gemm = {dst->dims[rank - 2], dst->dims[rank - 1], src.dims[rank - 1]};
  // Which of an operand's matrices serves this one of dst.
  const auto matrix_of = [&](const HostTensor& operand, int64_t batch) {
    int64_t matrix = 0;
    for (int64_t axis = rank - 3, stride = 1; axis >= 0; stride *= operand.dims[axis--]) {
      matrix += batch % dst->dims[axis] % operand.dims[axis] * stride;
      batch /= dst->dims[axis];
    }
    return &operand.values[matrix * operand.dims[rank - 2] * operand.dims[rank - 1]];
  };
  for (int64_t batch = 0; batch * gemm.m * gemm.n < std::ssize(dst->values); ++batch) {
    PLANREG_TRY(OneDnnMultiply(gemm, matrix_of(src, batch), matrix_of(wei, batch),
                               &dst->values[batch * gemm.m * gemm.n]));
  }
  return {};
}

Status InnerProductSums(const NamedSizes& sizes, const float* a, const float* b,
                        HostTensor* result) {
  const int64_t mb = sizes["mb"];
  const int64_t oc = sizes["oc"];
  const int64_t features = sizes["ic"] * sizes["id"] * sizes["ih"] * sizes["iw"];
  float* c = result->values.data();
  if (result->name == "dst") return OneDnnMultiply({mb, oc, features, false, true}, a, b, c);
  if (result->name == "diff_src") return OneDnnMultiply({mb, features, oc}, a, b, c);
  return OneDnnMultiply({oc, features, mb, true, false}, b, a, c);
}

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

Status ComputeSums(const Problem& problem, const HostTensor& a, const HostTensor& b,
                   HostTensor* result) {
  if (a.values.empty() || b.values.empty() || result->values.empty()) return {};
  const std::string_view operation = problem.operation();
  if (operation == "conv" || operation == "deconv") return ReferenceConvSums(problem, a, b, result);
  if (operation == "matmul") return MatmulSums(a, b, result);
  return InnerProductSums(NamedSizes(problem), a.values.data(), b.values.data(), result);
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
        channel_axis_(problem.operation() == "matmul" ? output->dims.size() - 1 : 1) {}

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
        Combine(PostOpOperandName(i), op.granularity, add);
      } else if (op.kind == PostOpKind::kMul) {
        Combine(PostOpOperandName(i), op.granularity, multiply);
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
  PLANREG_TRY(ComputeSums(problem, *a, *inputs.at(product.b), output));
  if (is_main) HostEpilogue(problem, inputs, output).Apply();
  return {};
}

Result<std::vector<HostTensor>> ComputeOutputs(const Problem& problem,
                                               const std::vector<HostTensor>& inputs) {
  if (problem.operation() == "bnorm") {
    PLANREG_TRY(MatchInputs(problem, inputs).status());
    return BatchNormOutputs(problem, inputs);
  }
  const std::vector<Product> products = ProductsOf(problem);
  if (products.empty()) {
    return internal::Error(StatusCode::kUnsupported, "there is no built-in reference for '{}'",
                           problem.operation());
  }
  PLANREG_ASSIGN(const InputsByName matched, MatchInputs(problem, inputs));
  std::vector<HostTensor> outputs;
  for (const internal::TensorInfo& info : internal::TensorsOf(problem)) {
    for (const Product& product : products) {
      if (!info.is_written || product.output != info.name) continue;
      outputs.push_back({std::string(info.name), info.type, UserDims(info)});
      const bool is_main = &product == &products.front();
      PLANREG_TRY(ComputeOutput(problem, product, is_main, matched, &outputs.back()));
    }
  }
  return outputs;
}

}  // namespace

Result<std::vector<HostTensor>> ReferenceOutputs(const Problem& problem,
                                                 const std::vector<HostTensor>& inputs) {
  try {
    return ComputeOutputs(problem, inputs);
  } catch (const std::bad_alloc&) {
    return Status(StatusCode::kOutOfMemory, "the reference does not fit in host memory");
  } catch (const std::exception& error) {
    return internal::Error(StatusCode::kUnsupported, "the reference failed: {}", error.what());
  }
}

}  // namespace planreg::importer
