// The non-numeric side of a problem. Enumerator values are stored in registries and never change.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "planreg/status.h"

namespace planreg {

enum class DataType : uint8_t {
  kNone = 0,
  kF32 = 1,
  kF16 = 2,
  kBf16 = 3,
  kS8 = 4,
  kU8 = 5,
  kS32 = 6,
  kF64 = 7,
  kF8E5M2 = 8,
  kF8E4M3 = 9,
  kS4 = 10,
  kU4 = 11,
  kF4E2M1 = 12,
  kF4E3M0 = 13,
};

enum class Direction : uint8_t {
  kForward = 0,
  kForwardTraining = 1,
  kBackwardData = 2,
  kBackwardWeights = 3,
  kBackward = 4,  // Data and weights together.
};

// The lowest precision that a kernel may compute in. Strict kernels serve every mode.
enum class MathMode : uint8_t { kStrict = 0, kTf32 = 1, kBf16 = 2, kF16 = 3, kAny = 4 };

// How an operand of the epilogue varies over the output.
enum class Granularity : uint8_t {
  kNone = 0,
  kCommon = 1,      // One value.
  kPerChannel = 2,  // One for each output channel, or each column of a matmul.
  kPerRow = 3,      // One for each row of a matmul.
  kPerTensor = 4,   // One for each output element, laid out like the output.
  kPerMatrix = 5,   // One for each row and column of a matmul, row-major. All batches share them.
};

// The order of a tensor's dimensions in memory: a oneDNN format tag of up to six dimensions and
// three inner blocks.
class Layout {
 public:
  // `any`: the registry chooses, and the plan reports the choice.
  constexpr Layout() = default;
  // `abx`: logical order, as in NCHW, OIHW and row-major matrices.
  static constexpr Layout Plain() { return Layout(0721); }
  // `axb`: NHWC and its relatives.
  static constexpr Layout ChannelsLast() { return Layout(0271); }
  // Takes letter tags (`acdb`, `aBx16b`), named ones (`nhwc`, `OIhw16i16o`) and `any`.
  static Result<Layout> Parse(std::string_view tag);

  // The packed form that kernels and the C interface see; docs/reference/expressions.md gives its
  // fields.
  static constexpr Layout FromCode(uint64_t code) { return Layout(code); }
  constexpr uint64_t code() const { return code_; }

  constexpr bool is_any() const { return code_ == 0; }
  std::string ToString() const;

  friend constexpr bool operator==(Layout, Layout) = default;

 private:
  explicit constexpr Layout(uint64_t code) : code_(code) {}

  uint64_t code_ = 0;
};

enum class PostOpKind : uint8_t {
  kNone = 0,
  kSum = 1,       // x + scale * (the output's earlier value - beta)
  kRelu = 2,      // x > 0 ? x : alpha * x
  kClip = 3,      // x limited to [alpha, beta]
  kGeluErf = 4,   // x / 2 * (1 + erf(x / sqrt(2)))
  kGeluTanh = 5,  // The tanh approximation of the above.
  kSwish = 6,     // x / (1 + exp(-alpha * x))
  kAdd = 7,       // x + operand
  kMul = 8,       // x * operand
};

// The constants are launch arguments: problems that differ only in them share one key.
struct PostOp {
  PostOpKind kind = PostOpKind::kNone;
  DataType operand_type = DataType::kNone;       // For kAdd and kMul.
  Granularity granularity = Granularity::kNone;  // For kAdd and kMul.
  float alpha = 0;
  float beta = 0;
  float scale = 1;  // Also multiplies the result of an activation.
};

// A scale or zero point. A common one is `value`; a per-channel one is a tensor of the plan.
template <typename T>
struct Quantization {
  Granularity granularity = Granularity::kNone;
  T value = 0;
};

inline constexpr int kMaxPostOps = 6;

// benchdnn's --flags for batch normalisation. Other operations ignore them.
struct BatchNormFlags {
  bool given_statistics = false;  // G: the mean and variance are inputs.
  bool scale = false;             // C
  bool shift = false;             // H
  bool relu = false;              // R
  bool add_relu = false;          // A: a second input is added, and a ReLU follows.
};

// In a backward pass, the types and layouts of src, wei and dst are those of their gradients too.
// A forward pass computes
//   dst = post_ops(sum((src - src_zero_point) * wei) * src_scale * wei_scale + bias) / dst_scale
//         + dst_zero_point
struct Traits {
  Direction direction = Direction::kForward;
  DataType src_type = DataType::kF32;
  DataType wei_type = DataType::kF32;
  DataType dst_type = DataType::kF32;
  DataType bias_type = DataType::kNone;
  Granularity bias_granularity = Granularity::kPerChannel;  // Only matmul has a choice.
  MathMode math_mode = MathMode::kStrict;
  bool deterministic = false;  // Only kernels that repeat bit for bit will do.
  Layout src_layout = {};
  Layout wei_layout = {};
  Layout dst_layout = {};
  Quantization<float> src_scale = {};
  Quantization<float> wei_scale = {};
  Quantization<float> dst_scale = {};
  Quantization<int32_t> src_zero_point = {};
  Quantization<int32_t> dst_zero_point = {};
  std::array<PostOp, kMaxPostOps> post_ops = {};  // The chain ends at the first kNone.
  BatchNormFlags batch_norm = {};
};

// benchdnn's spellings: "f16", "FWD_I", "tf32".
std::string_view ToString(DataType type);
std::string_view ToString(Direction direction);
std::string_view ToString(MathMode mode);

}  // namespace planreg
