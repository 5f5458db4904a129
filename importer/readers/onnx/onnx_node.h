// An ONNX node and its tensors as plain data, so that little code needs protobuf's headers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace planreg::importer {

// The values are those of TensorProto.DataType. Others occur too.
enum class OnnxType : int32_t {
  kUndefined = 0,
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kHalf = 10,
  kDouble = 11,
  kBfloat16 = 16
};

constexpr bool IsEightBitInteger(OnnxType type) {
  return type == OnnxType::kUint8 || type == OnnxType::kInt8;
}

// How a tensor's real values are held in integers.
struct OnnxQuantization {
  OnnxType type = OnnxType::kUint8;
  double scales = 0;       // How many there are.
  double zero_points = 0;  // None if all are known to be 0.
};

// Only small tensors can be sizes, axes or scales. The values of others are never looked at.
inline constexpr int64_t kMaxOnnxValues = 256;

struct OnnxTensor {
  OnnxType type = OnnxType::kFloat;
  std::vector<int64_t> dims;                  // None is negative.
  std::optional<std::vector<double>> values;  // All of them, in row-major order, where known.
  bool is_zero = false;                       // Known for integer weights of any size.
  std::optional<OnnxQuantization> dequantized_from;
};

// Either may be null.
OnnxQuantization QuantizationOf(OnnxType type, const OnnxTensor* scale,
                                const OnnxTensor* zero_point);

struct OnnxNode {
  std::string operation;  // With its domain, unless that is the standard one.
  std::string name;
  std::vector<const OnnxTensor*> inputs;               // Null where an optional one is absent.
  std::map<std::string, std::vector<double>> numbers;  // Attributes.
  std::map<std::string, std::string> texts;
  int output_count = 0;                          // Without those left out.
  std::optional<OnnxQuantization> quantized_to;  // If only a QuantizeLinear reads the output.

  bool IsQuantizing() const {
    return operation == "QuantizeLinear" || operation == "com.microsoft.QuantizeLinear";
  }
  bool IsDequantizing() const {
    return operation == "DequantizeLinear" || operation == "com.microsoft.DequantizeLinear";
  }
  const OnnxTensor* Input(size_t index) const {
    return index < inputs.size() ? inputs[index] : nullptr;
  }
  // One element of an attribute.
  double Number(const std::string& attribute, double absent, size_t index = 0) const;
  int64_t Integer(const std::string& attribute, int64_t absent, size_t index = 0) const;
};

// Saturates at 2^62: models write the largest integer for "to the end".
int64_t OnnxInteger(double value);
double OnnxElementCount(const std::vector<int64_t>& dims);

// Models compute sizes from other sizes, which shape inference alone cannot follow. This gives the
// values of the node's first output, whose type and dimensions are known, if they are of that kind.
std::optional<std::vector<double>> FoldOnnxNode(const OnnxNode& node, const OnnxTensor& output);

}  // namespace planreg::importer
