#include "importer/readers/onnx/onnx_node.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

using OnnxValues = std::optional<std::vector<double>>;
using OnnxIndex = std::vector<int64_t>;

// Each fold gives NaN for an element that it cannot compute, which voids the whole tensor.
double ElementAt(const OnnxTensor& tensor, const OnnxIndex& index) {
  if (index.size() != tensor.dims.size()) return NAN;
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= tensor.dims[axis]) return NAN;
    offset = offset * tensor.dims[axis] + index[axis];
  }
  return (*tensor.values)[offset];
}

double BroadcastElement(const OnnxTensor& tensor, const OnnxIndex& index) {
  if (index.size() < tensor.dims.size()) return NAN;
  OnnxIndex own(index.end() - std::ssize(tensor.dims), index.end());
  for (size_t axis = 0; axis < own.size(); ++axis) own[axis] *= tensor.dims[axis] == 1 ? 0 : 1;
  return ElementAt(tensor, own);
}

template <typename Element>
std::vector<double> EachElement(const OnnxTensor& output, const Element& element) {
  std::vector<double> values(static_cast<size_t>(OnnxElementCount(output.dims)));
  OnnxIndex index(output.dims.size());
  for (double& value : values) {
    value = element(index);
    for (size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] != output.dims[axis]) break;
      index[axis] = 0;
    }
  }
  return values;
}

// An axis or index, where a negative one counts from the end.
int64_t FromEnd(int64_t position, int64_t size) {
  return position < 0 ? position + size : position;
}

double Calculate(const OnnxNode& node, std::span<const double> x) {
  const std::string& name = node.operation;
  if (name == "Min") return *std::min_element(x.begin(), x.end());
  if (name == "Max") return *std::max_element(x.begin(), x.end());
  if (name == "Where" && x.size() == 3) return x[0] != 0 ? x[1] : x[2];
  if (name == "Expand") return x[0];
  if (name == "Neg") return -x[0];
  if (name == "Abs") return std::abs(x[0]);
  if (name == "Not") return x[0] == 0;
  if (name == "Floor") return std::floor(x[0]);
  if (name == "Ceil") return std::ceil(x[0]);
  if (name == "Round") return std::nearbyint(x[0]);
  if (name == "Sqrt") return std::sqrt(x[0]);
  if (name == "Reciprocal") return 1 / x[0];
  if (x.size() != 2) return NAN;
  if (name == "Add") return x[0] + x[1];
  if (name == "Sub") return x[0] - x[1];
  if (name == "Mul") return x[0] * x[1];
  if (name == "Div") return x[0] / x[1];
  if (name == "Pow") return std::pow(x[0], x[1]);
  if (name == "Equal") return x[0] == x[1];
  if (name == "Less") return x[0] < x[1];
  if (name == "Greater") return x[0] > x[1];
  if (name == "LessOrEqual") return x[0] <= x[1];
  if (name == "GreaterOrEqual") return x[0] >= x[1];
  if (name == "And") return x[0] != 0 && x[1] != 0;
  if (name == "Or") return x[0] != 0 || x[1] != 0;
  if (name != "Mod") return NAN;
  return node.Integer("fmod", 0) != 0 ? std::fmod(x[0], x[1])
                                      : x[0] - std::floor(x[0] / x[1]) * x[1];
}

double ElementwiseElement(const OnnxNode& node, const OnnxIndex& index) {
  std::vector<double> operands;
  for (const OnnxTensor* input : node.inputs) {
    if (input == nullptr) return NAN;
    operands.push_back(BroadcastElement(*input, index));
  }
  return Calculate(node, operands);
}

double GatherElement(const OnnxNode& node, const OnnxIndex& index) {
  if (node.Input(1) == nullptr) return NAN;
  const OnnxTensor& data = *node.inputs[0];
  const OnnxTensor& positions = *node.inputs[1];
  const int64_t axis = FromEnd(node.Integer("axis", 0), std::ssize(data.dims));
  const int64_t end = axis + std::ssize(positions.dims);
  if (axis < 0 || axis >= std::ssize(data.dims) || end > std::ssize(index)) return NAN;
  const double position = ElementAt(positions, {index.begin() + axis, index.begin() + end});
  OnnxIndex source(index.begin(), index.begin() + axis);
  source.push_back(FromEnd(OnnxInteger(position), data.dims[axis]));
  source.insert(source.end(), index.begin() + end, index.end());
  return ElementAt(data, source);
}

double ConcatElement(const OnnxNode& node, OnnxIndex index) {
  const int64_t axis = FromEnd(node.Integer("axis", 0), std::ssize(index));
  for (const OnnxTensor* input : node.inputs) {
    if (input == nullptr || axis < 0 || axis >= std::ssize(input->dims)) break;
    if (index[axis] < input->dims[axis]) return ElementAt(*input, index);
    index[axis] -= input->dims[axis];
  }
  return NAN;
}

double SliceElement(const OnnxNode& node, OnnxIndex index) {
  // Before opset 10 the lists are attributes.
  const auto list = [&](size_t input, const std::string& attribute) {
    if (node.Input(input) != nullptr) return *node.inputs[input]->values;
    return node.numbers.contains(attribute) ? node.numbers.at(attribute) : std::vector<double>();
  };
  const OnnxTensor& data = *node.inputs[0];
  const std::vector<double> starts = list(1, "starts");
  const std::vector<double> axes = list(3, "axes");
  const std::vector<double> steps = list(4, "steps");
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis =
        FromEnd(i < std::ssize(axes) ? OnnxInteger(axes[i]) : i, std::ssize(index));
    if (axis < 0 || axis >= std::ssize(index) || axis >= std::ssize(data.dims)) return NAN;
    const int64_t size = data.dims[axis];
    const int64_t start =
        std::max<int64_t>(std::min(FromEnd(OnnxInteger(starts[i]), size), size - 1), 0);
    const double step = i < std::ssize(steps) ? steps[i] : 1;
    index[axis] = start + OnnxInteger(static_cast<double>(index[axis]) * step);
  }
  return ElementAt(data, index);
}

double TransposeElement(const OnnxNode& node, const OnnxIndex& index) {
  const int64_t rank = std::ssize(index);
  OnnxIndex source(index.size());
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t axis = node.Integer("perm", rank - 1 - i, i);
    if (axis < 0 || axis >= rank) return NAN;
    source[axis] = index[i];
  }
  return ElementAt(*node.inputs[0], source);
}

// For the operations that need only their input's dimensions.
OnnxValues FoldDimensions(const OnnxNode& node) {
  const std::vector<int64_t>& dims = node.inputs[0]->dims;
  if (node.operation == "Size") return std::vector{OnnxElementCount(dims)};
  const int64_t rank = std::ssize(dims);
  const int64_t start = std::clamp<int64_t>(FromEnd(node.Integer("start", 0), rank), 0, rank);
  const int64_t end = std::clamp(FromEnd(node.Integer("end", rank), rank), start, rank);
  return std::vector<double>(dims.begin() + start, dims.begin() + end);
}

OnnxValues FoldValues(const OnnxNode& node, const OnnxTensor& output) {
  const std::string& name = node.operation;
  if (name == "Shape" || name == "Size") return FoldDimensions(node);
  if (!node.inputs[0]->values) return std::nullopt;
  const std::vector<double>& first = *node.inputs[0]->values;
  if (internal::HasWord("Identity Reshape Squeeze Unsqueeze Flatten Cast CastLike", name)) {
    return first;
  }
  for (const OnnxTensor* input : node.inputs) {
    if (input != nullptr && !input->values) return std::nullopt;
  }
  if (name == "ReduceProd") {
    return std::vector{std::accumulate(first.begin(), first.end(), 1.0, std::multiplies())};
  }
  return EachElement(output, [&](const OnnxIndex& index) -> double {
    if (name == "Gather") return GatherElement(node, index);
    if (name == "Concat") return ConcatElement(node, index);
    if (name == "Slice") return SliceElement(node, index);
    if (name == "Transpose") return TransposeElement(node, index);
    if (name == "ConstantOfShape") return node.Number("value", 0);
    if (name == "Range" && node.Input(2) != nullptr && index.size() == 1) {
      return ElementAt(*node.inputs[0], {}) +
             static_cast<double>(index[0]) * ElementAt(*node.inputs[2], {});
    }
    return ElementwiseElement(node, index);
  });
}

double RoundedToType(double value, OnnxType type) {
  if (type == OnnxType::kDouble) return value;
  if (type == OnnxType::kFloat) return static_cast<float>(value);
  if (type == OnnxType::kHalf || type == OnnxType::kBfloat16) return NAN;
  return type == OnnxType::kBool && !std::isnan(value) ? value != 0 : std::trunc(value);
}

}  // namespace

double OnnxNode::Number(const std::string& attribute, double absent, size_t index) const {
  const auto found = numbers.find(attribute);
  return found != numbers.end() && index < found->second.size() ? found->second[index] : absent;
}

int64_t OnnxNode::Integer(const std::string& attribute, int64_t absent, size_t index) const {
  return OnnxInteger(Number(attribute, static_cast<double>(absent), index));
}

OnnxQuantization QuantizationOf(OnnxType type, const OnnxTensor* scale,
                                const OnnxTensor* zero_point) {
  return {type, scale != nullptr ? OnnxElementCount(scale->dims) : 0,
          zero_point != nullptr && !zero_point->is_zero ? OnnxElementCount(zero_point->dims) : 0};
}

int64_t OnnxInteger(double value) {
  return static_cast<int64_t>(std::fmax(std::fmin(value, 0x1p62), -0x1p62));
}

double OnnxElementCount(const std::vector<int64_t>& dims) {
  return std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies<double>());
}

std::optional<std::vector<double>> FoldOnnxNode(const OnnxNode& node, const OnnxTensor& output) {
  const double count = OnnxElementCount(output.dims);
  if (node.Input(0) == nullptr || !(count <= kMaxOnnxValues)) return std::nullopt;
  OnnxValues values = FoldValues(node, output);
  if (!values || static_cast<double>(values->size()) != count) return std::nullopt;
  for (double& value : *values) {
    value = RoundedToType(value, output.type);
    if (!std::isfinite(value)) return std::nullopt;
  }
  return values;
}

}  // namespace planreg::importer
