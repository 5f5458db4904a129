#include "importer/operations/products/input_ranges.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "importer/operations/operation.h"
#include "importer/operations/tensors/rounding.h"
#include "lib/problem/tensors.h"

namespace planreg::importer {
namespace {

// Where an operand has to be sparse, a sum still gets this many products that are not zero.
constexpr double kFewestProducts = 16;

double CommonScale(const Quantization<float>& scale) {
  return scale.granularity == Granularity::kCommon ? std::abs(scale.value) : 1;
}

double TypicalGain(const PostOp& op) {
  if (op.kind == PostOpKind::kMul) return IsInteger(op.operand_type) ? 1.5 : 0.75;
  const bool adds = op.kind == PostOpKind::kSum || op.kind == PostOpKind::kAdd;
  return adds || op.kind == PostOpKind::kNone ? 1 : std::abs(op.scale);
}

// The root mean square that an output may have.
double OutputCeiling(DataType type, bool sums_are_integers) {
  if (type == DataType::kS8 || type == DataType::kU8) return 40;
  // Far enough below 2^24 that the roundings of an epilogue add up to a fraction of one step.
  if (type == DataType::kS32) return sums_are_integers ? 0x1p14 : 0x1p8;
  return type == DataType::kF16 ? 0x1p11 : 0x1p100;
}

// The root mean square that sums may have: it keeps integer sums exact in f32, activations in the
// region where they bend, and outputs within their type.
double SumCeiling(const Traits& traits, DataType output_type, bool sums_are_integers) {
  double ceiling = 0x1p20;
  double gain = CommonScale(traits.src_scale) * CommonScale(traits.wei_scale);
  for (const PostOp& op : traits.post_ops) {
    if (op.kind == PostOpKind::kGeluErf || op.kind == PostOpKind::kGeluTanh ||
        op.kind == PostOpKind::kSwish) {
      ceiling = std::min(ceiling, 8 / gain);
    } else if (op.kind == PostOpKind::kClip) {
      const double reach = std::max(std::abs(op.alpha), std::abs(op.beta));
      if (reach > 0) ceiling = std::min(ceiling, reach / gain);
    }
    gain *= TypicalGain(op);
  }
  gain /= CommonScale(traits.dst_scale);
  return std::min(ceiling, OutputCeiling(output_type, sums_are_integers) / gain);
}

// Moves the mean of the sums one standard deviation above zero, where the signs are free.
void LeanPositive(double length, Distribution* a, Distribution* b) {
  const double wanted = 1 / std::sqrt(length * a->density * b->density + 1);
  if (a->lean == 0 && b->lean == 0) a->lean = std::sqrt(wanted);
  if (a->lean == 0) a->lean = wanted / b->lean;
  if (b->lean == 0) b->lean = wanted / a->lean;
}

void ShrinkOperands(const Product& product, double ceiling, InputRanges* ranges) {
  Distribution& a = (*ranges)[product.a];
  Distribution& b = (*ranges)[product.b];
  while (TypicalSum(*ranges, product) > ceiling) {
    // B goes first, so that A's top bit, which tells s8 from u8, stays in use for longer.
    if (b.CanShrink() && (b.amplitude > 4 || b.amplitude >= a.amplitude || !a.CanShrink())) {
      b.Shrink();
    } else if (a.CanShrink()) {
      a.Shrink();
    } else if (a.density * product.length >= 2 * kFewestProducts) {
      a.density /= 2;
    } else {
      break;
    }
  }
}

}  // namespace

double TypicalSum(const InputRanges& ranges, const Product& product) {
  double mean = 1;
  double mean_square = 1;
  for (const std::string_view name : {product.a, product.b}) {
    if (const auto found = ranges.find(name); found != ranges.end()) {
      mean *= found->second.Mean();
      mean_square *= found->second.MeanSquare();
    }
  }
  return std::sqrt(product.length *
                   (mean_square + std::max(product.length - 1, 0.0) * mean * mean));
}

InputRanges ChooseInputRanges(const Problem& problem) {
  const std::vector<Product> products = ToolsFor(problem).products(problem);
  const Product& main = products.front();
  const Traits& traits = problem.traits();
  InputRanges ranges;
  DataType output_type = DataType::kF32;
  for (const internal::TensorInfo& tensor : internal::TensorsOf(problem)) {
    if (tensor.name == main.output) output_type = tensor.type;
    if (tensor.is_read) ranges[tensor.name] = Distribution::Of(tensor.type, 1);
  }
  const auto widen = [&](std::string_view name, double amplitude, double zero_point = 0) {
    if (const auto found = ranges.find(name); found != ranges.end()) {
      found->second = Distribution::Of(found->second.type, amplitude, zero_point);
    }
  };

  // Operands start as wide as could be useful, and shrink until the sums fit.
  const auto widest = [&](std::string_view name) {
    return IsInteger(ranges[name].type) || IsInteger(output_type) ? 255 : 1;
  };
  const bool has_zero_point = traits.src_zero_point.granularity == Granularity::kCommon;
  widen(main.a, widest(main.a), has_zero_point ? traits.src_zero_point.value : 0);
  if (main.b.empty()) return ranges;
  widen(main.b, widest(main.b));
  const bool sums_are_integers = IsInteger(ranges[main.a].type) && IsInteger(ranges[main.b].type);
  ShrinkOperands(main, SumCeiling(traits, output_type, sums_are_integers), &ranges);
  if (output_type == DataType::kU8) LeanPositive(main.length, &ranges[main.a], &ranges[main.b]);

  for (auto& [name, range] : ranges) {
    if (name == "wei_scale" || name == "dst_scale") range.lean = 1;
  }
  widen("dst_zero_point", 8);
  // What is added to a sum is large enough to be missed, and too small to drown it.
  double addend =
      TypicalSum(ranges, main) * CommonScale(traits.src_scale) * CommonScale(traits.wei_scale) / 2;
  widen("bia", addend);
  for (int i = 0; i < kMaxPostOps; ++i) {
    const PostOp& op = traits.post_ops[i];
    if (op.kind == PostOpKind::kSum && op.scale != 0) {
      widen(main.output, addend / std::abs(op.scale), op.beta);
    }
    if (op.kind == PostOpKind::kAdd) widen(internal::kOperandNames[i], addend);
    if (op.kind == PostOpKind::kMul && IsInteger(op.operand_type))
      widen(internal::kOperandNames[i], 2);
    if (op.kind == PostOpKind::kMul && output_type == DataType::kU8) {
      ranges[internal::kOperandNames[i]].lean = 1;
    }
    addend *= TypicalGain(op);
  }
  return ranges;
}

std::vector<HostTensor> ProductInputs(const Problem& problem, uint64_t seed) {
  InputRanges ranges = ChooseInputRanges(problem);
  const internal::TensorList tensors = internal::TensorsOf(problem);
  std::vector<HostTensor> inputs;
  for (const internal::TensorInfo& info : tensors) {
    if (!info.is_read) continue;
    HostTensor tensor = EmptyTensor(info);
    tensor.values.resize(ElementCount(tensor.dims));
    ranges[info.name].Fill(tensor.values, seed * tensors.items.size() + inputs.size());
    inputs.push_back(std::move(tensor));
  }
  return inputs;
}

}  // namespace planreg::importer
