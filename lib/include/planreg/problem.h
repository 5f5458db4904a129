#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planreg/status.h"
#include "planreg/traits.h"

namespace planreg {

// One spatial axis of a convolution. The default is an axis that is not there.
struct ConvAxis {
  int64_t input = 1;
  int64_t filter = 1;
  int64_t stride = 1;
  int64_t padding = 0;   // Leading. Trailing padding is whatever `output` implies.
  int64_t dilation = 0;  // Zero-based: 0 is a dense filter.
  int64_t output = 0;    // 0 deduces it, with equal padding on both sides.
};

struct ConvShape {
  int64_t batch = 1;
  int64_t in_channels = 1;  // Both channel counts are summed over all groups.
  int64_t out_channels = 1;
  int64_t groups = 0;    // 0: no groups, and the weights have no group dimension.
  int spatial_rank = 2;  // 1 uses `width` alone, 2 adds `height`, 3 adds `depth`.
  ConvAxis depth = {};
  ConvAxis height = {};
  ConvAxis width = {};
};

struct InnerProductShape {
  int64_t batch = 1;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int spatial_rank = 0;
  int64_t depth = 1;
  int64_t height = 1;
  int64_t width = 1;
};

struct BatchNormShape {
  int64_t batch = 1;
  int64_t channels = 1;
  int spatial_rank = 2;  // 0 to 3, as in ConvShape.
  int64_t depth = 1;
  int64_t height = 1;
  int64_t width = 1;
  float epsilon = 1e-5F;  // Added to the variance. A launch argument, and no part of the key.
};

inline constexpr int kMaxRank = 6;
using Extents = std::array<int64_t, kMaxRank>;

// dst[..., m, n] = src[..., m, k] * wei[..., k, n]. A transposed operand is a layout (`ba`).
struct MatmulShape {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  int batch_rank = 0;  // How many entries of the two lists count. A size of 1 broadcasts.
  std::array<int64_t, kMaxRank - 2> src_batch = {1, 1, 1, 1};
  std::array<int64_t, kMaxRank - 2> wei_batch = {1, 1, 1, 1};
  // Element strides of each dimension in logical order, for padded tensors. All zero: dense, in
  // the layout that the traits give.
  Extents src_strides = {};
  Extents wei_strides = {};
  Extents dst_strides = {};
};

struct Dimension {
  std::string_view name = {};
  int64_t size = 0;
};

// A key of an operation of the caller's own: a size, or a label that must match exactly.
struct ProblemKey {
  std::string_view name = {};
  int64_t size = 0;             // Any value. It counts only if there is no label.
  std::string_view label = {};  // One that spells an integer is that size.
};

inline constexpr size_t kMaxKeys = 32;
// The operation's name, the keys' names and the labels together, counting one more for each.
inline constexpr size_t kMaxKeyText = 640;

// An operation with its traits and dimensions, checked, normalised and hashed on creation.
// It is a plain value: copy it freely, and read it from any thread. Creating a valid one from
// integers allocates nothing.
class Problem {
  struct Blank {};

 public:
  static Result<Problem> Conv(const ConvShape& shape, const Traits& traits);
  static Result<Problem> Deconv(const ConvShape& shape, const Traits& traits);
  static Result<Problem> InnerProduct(const InnerProductShape& shape, const Traits& traits);
  static Result<Problem> Matmul(const MatmulShape& shape, const Traits& traits);
  // src and dst have one type, and all full-sized tensors have the layout of src. kBackward gives
  // the gradients of the scale and shift too, and kBackwardData does not.
  static Result<Problem> BatchNorm(const BatchNormShape& shape, const Traits& traits);
  // An operation of the caller's own, with 1 to kMaxKeys keys in any order. Names hold letters,
  // digits and _, the operation's dots too, and their case does not matter. A label is printable
  // ASCII without spaces, commas, quotes, backslashes or #.
  static Result<Problem> FromKeys(std::string_view operation, std::span<const ProblemKey> keys,
                                  const Traits& traits);
  // The same, with sizes alone.
  static Result<Problem> Custom(std::string_view operation, std::span<const Dimension> dimensions,
                                const Traits& traits);
  // Reads an operation followed by benchdnn's syntax: "conv --dir=FWD_I mb8ic64ih56oc64kh3ph1".
  // An operation of the caller's own may be followed by its keys: "gemm M=16 N=128 dtype=bf16".
  // An attribute that Traits cannot hold is kUnsupported, and the message names it.
  static Result<Problem> Parse(std::string_view text);

  // Text that Parse turns into an equal problem.
  std::string ToString() const;

  // "conv", "deconv", "ip", "matmul", "bnorm" or a custom name. Views live as long as this object.
  std::string_view operation() const;
  const Traits& traits() const;
  // As given, in benchdnn's names, with defaults and deduced sizes filled in.
  std::vector<Dimension> Dimensions() const;
  // The same, with a custom operation's labels too. Its keys are in lower case, and sorted.
  std::vector<ProblemKey> Keys() const;

  // Two for each multiply-add. For bnorm, the number of elements. A custom operation's is unknown:
  // it is 0, or the product of its sizes if ToString gives a descriptor such as "cols9rows4".
  double OperationCount() const;
  // The size of all its tensors. 0 for a custom operation.
  double ByteCount() const;

  // Whether a registry takes both for the same problem: equal after normalisation.
  bool SameKey(const Problem& other) const;

  explicit Problem(Blank /*only the functions above can name it*/) {}

 private:
  friend struct ProblemAccess;

  alignas(8) std::byte storage_[1184];
};

}  // namespace planreg
