#include "importer/operations/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "importer/operations/operation.h"
#include "importer/operations/products/input_ranges.h"
#include "importer/operations/tensors/rounding.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// The relative error of one rounding to f32.
constexpr double kRoundoff = 0x1p-24;
// No sum is expected to exceed this multiple of the root mean square.
constexpr double kPeakToTypical = 7;

// Rounding errors walk at random. This bounds the difference between two f32 sums, relative to a
// typical sum, for the worst order: one term after another.
double SummationError(double length) { return 12 * kRoundoff * std::sqrt(length); }

// Matrix units truncate their running sum every few terms, and those errors do not cancel.
double TruncationError(double length) { return kRoundoff * length / 2; }

int SignificandBitsIn(MathMode mode) {
  if (mode == MathMode::kStrict) return 24;
  return mode == MathMode::kTf32 || mode == MathMode::kF16 ? 11 : 8;
}

double SumTolerance(const InputRanges& ranges, const Product& product, MathMode mode) {
  bool is_exact = true;
  int input_bits = 0;
  for (const auto& [name, range] : ranges) {
    if (name != product.a && name != product.b) continue;
    is_exact = is_exact && IsInteger(range.type);
    input_bits = std::max(input_bits, IsInteger(range.type) ? 8 : SignificandBits(range.type));
  }
  if (is_exact || (product.b.empty() && product.length == 1)) return 0;
  const int compute_bits = std::min(input_bits, SignificandBitsIn(mode));
  double error = SummationError(product.length);
  if (compute_bits < 24) error += TruncationError(product.length);
  if (compute_bits < input_bits) error += std::ldexp(10.0, -compute_bits);
  return error * TypicalSum(ranges, product);
}

// Bounds on a value and on its error, as both pass through an epilogue.
struct ErrorBound {
  double magnitude = 0;
  double error = 0;

  // The kernel and the reference each round.
  void Round(double times = 1) { error += 2 * times * kRoundoff * magnitude; }
  void Multiply(double factor) {
    magnitude *= std::abs(factor);
    error *= std::abs(factor);
    if (factor != 1) Round(2);
  }
  void Add(double addend) {
    magnitude += std::abs(addend);
    if (addend != 0) Round();
  }
};

double EpilogueTolerance(const Traits& traits, const InputRanges& ranges, const Product& product,
                         ErrorBound bound) {
  const auto largest = [&](std::string_view name, double otherwise) -> double {
    const auto found = ranges.find(name);
    if (found == ranges.end()) return otherwise;
    return std::abs(found->second.centre) + found->second.amplitude;
  };
  const auto scale = [&](const Quantization<float>& quantization, bool divides) {
    if (quantization.granularity == Granularity::kCommon) {
      bound.Multiply(divides ? 1 / quantization.value : quantization.value);
    } else if (quantization.granularity != Granularity::kNone) {  // The scales are in [0.5, 1).
      bound.Multiply(divides ? 2 : 1);
      bound.Round(2);
    }
  };
  scale(traits.src_scale, false);
  scale(traits.wei_scale, false);
  bound.Add(largest("bia", 0));
  for (int i = 0; i < kMaxPostOps && traits.post_ops[i].kind != PostOpKind::kNone; ++i) {
    const PostOp& op = traits.post_ops[i];
    if (op.kind == PostOpKind::kSum) {
      bound.Add(op.scale * (largest(product.output, 0) + std::abs(op.beta)));
      bound.Round();
    } else if (op.kind == PostOpKind::kAdd) {
      bound.Add(largest(internal::kOperandNames[i], 0));
    } else if (op.kind == PostOpKind::kMul) {
      bound.Multiply(largest(internal::kOperandNames[i], 1));
      bound.Round();
    } else {
      if (op.kind == PostOpKind::kRelu) {
        bound.Multiply(std::max(1.0f, std::abs(op.alpha)));
        if (op.alpha != 0) bound.Round();
      } else if (op.kind == PostOpKind::kClip) {
        bound.magnitude = std::max<double>({bound.magnitude, op.alpha, -op.beta});
      } else {
        // The steepest slope of gelu and swish; OpenCL allows erf an error of 16 units.
        bound.Multiply(1.13);
        bound.Round(8);
      }
      bound.Multiply(op.scale);
    }
  }
  scale(traits.dst_scale, true);
  const bool is_common = traits.dst_zero_point.granularity == Granularity::kCommon;
  bound.Add(largest("dst_zero_point", is_common ? traits.dst_zero_point.value : 0));
  return bound.error;
}

std::vector<int64_t> IndexOfElement(const std::vector<int64_t>& dims, int64_t position) {
  std::vector<int64_t> index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    index[axis] = position % dims[axis];
  }
  return index;
}

double RootMeanSquare(const HostTensor& tensor) {
  double squares = 0;
  for (const double value : tensor.values) squares += std::isfinite(value) ? value * value : 0;
  return std::sqrt(squares / std::max<size_t>(tensor.values.size(), 1));
}

// An element passes if some value within tolerance of the reference rounds to it.
Status CompareWithin(Tolerance usual, Tolerance stated, const HostTensor& expected,
                     const HostTensor& actual) {
  const size_t count = ElementCount(expected.dims);
  if (expected.dims != actual.dims || expected.values.size() != count ||
      actual.values.size() != count) {
    return internal::Invalid("{} has {} values of shape {}, expected {} of shape {}", expected.name,
                             actual.values.size(), fmt::join(actual.dims, "x"),
                             expected.values.size(), fmt::join(expected.dims, "x"));
  }
  const double typical = stated.relative > 0 ? RootMeanSquare(expected) : 0;
  const double absolute = std::max({usual.absolute, stated.absolute, stated.relative * typical});
  const double relative = std::max(usual.relative, stated.relative);
  const auto tolerance_at = [&](size_t i) {
    return static_cast<float>(std::max(absolute, relative * std::abs(expected.values[i])));
  };
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    const float value = actual.values[i];
    if (std::abs(value - expected.values[i]) <= absolute) continue;
    if (value == RoundToType(expected.type, expected.values[i])) continue;
    const float low = RoundToType(expected.type, expected.values[i] - tolerance_at(i));
    const float high = RoundToType(expected.type, expected.values[i] + tolerance_at(i));
    if (value >= low && value <= high && !std::isnan(expected.values[i])) continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return {};
  return internal::Invalid(
      "{}[{}] is {}, expected {} within {:.2g} before rounding to {}; {} of {} elements differ",
      expected.name, fmt::join(IndexOfElement(expected.dims, first), ", "), actual.values[first],
      expected.values[first], tolerance_at(first), ToString(expected.type), wrong, count);
}

}  // namespace

Tolerance ProductTolerance(const Problem& problem, std::string_view output) {
  const std::vector<Product> products = ToolsFor(problem).products(problem);
  const InputRanges ranges = ChooseInputRanges(problem);
  const Product& product = *std::ranges::find(products, output, &Product::output);
  const double tolerance = SumTolerance(ranges, product, problem.traits().math_mode);
  if (&product != &products.front()) return {tolerance};
  const ErrorBound sum = {kPeakToTypical * TypicalSum(ranges, product), tolerance};
  return {EpilogueTolerance(problem.traits(), ranges, product, sum)};
}

Status CompareOutputs(const Problem& problem, const HostTensor& expected, const HostTensor& actual,
                      Tolerance stated) {
  for (const internal::TensorInfo& tensor : internal::TensorsOf(problem)) {
    if (!tensor.is_written || tensor.name != expected.name) continue;
    const Tolerance tolerance = ToolsFor(problem).tolerance(problem, tensor.name);
    return CompareWithin(tolerance, stated, expected, actual);
  }
  return internal::Invalid("'{}' is not an output of {}", expected.name, problem.ToString());
}

Status CompareOutputs(int64_t reduction_length, const HostTensor& expected,
                      const HostTensor& actual, Tolerance stated) {
  // Nothing is known of the operation, so the outputs themselves tell how large a sum is. A few
  // of them may all have cancelled to almost nothing, and then the inputs have to tell.
  constexpr size_t kEnoughOutputs = 16;
  const auto length = static_cast<double>(std::max<int64_t>(reduction_length, 1));
  double typical = RootMeanSquare(expected);
  if (expected.values.size() < kEnoughOutputs) typical = std::max(typical, std::sqrt(length));
  const double error = SummationError(length) + 32 * kRoundoff;  // For functions such as exp.
  return CompareWithin({error * typical, error}, stated, expected, actual);
}

}  // namespace planreg::importer
