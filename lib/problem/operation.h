// The table that says what an operation is. Code outside an operation's own file asks this table,
// and never compares a name or a kind. docs/internals/architecture.md shows how to add one.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/problem/data.h"
#include "lib/problem/layout.h"
#include "lib/problem/variables.h"

namespace planreg::internal {

// The parts of a problem's text that decide its shape.
struct ShapeText {
  std::string_view operation;
  std::string_view descriptor;  // Without its name.
  int64_t batch = 0;            // --mb
  std::string_view strides;     // --strides
};

// The src, wei or dst tensor, in the user's terms.
struct UserTensor {
  int rank = 0;  // 0 if the operation has no such tensor.
  Extents dims = {};
  const Extents* strides = nullptr;  // Into the problem; null unless it gave strides.
  AxisMap natural = {};              // Where its axes would be if none were dropped or merged.
  AxisMap actual = {};
};

// Variables that one function reads. It is given the name's position in `names`.
struct VariableGroup {
  std::string_view names;
  double (*read)(const ProblemData& data, int index);
  Variable kind = {};  // All but its id.
};

struct NamedFormula {
  std::string_view name;
  std::string_view text = name;  // An expression.
};

// The tensors and their bytes, for an operation with src, wei and dst and the attributes of Traits.
TensorList StandardTensors(const ProblemData& data);
double StandardBytes(const ProblemData& data);

// For an operation whose sizes are the extents of src.
template <const auto& kNames>
std::vector<Dimension> NamedExtents(const ProblemData& data) {
  std::vector<Dimension> dimensions(kNames.size());
  for (size_t i = 0; i < kNames.size(); ++i) dimensions[i] = {kNames[i], data.extents[kSrcSlot][i]};
  return dimensions;
}

template <int kSlot>
double ReadStride(const ProblemData& data, int axis) {
  return static_cast<double>(data.strides[kSlot][axis]);
}

struct Operation {
  std::string_view name;  // Empty for custom operations.
  // That of the operation whose kernels serve it, which is usually itself.
  std::string_view signature;

  // Its text.
  std::string_view options;  // The keys of those it takes, beyond types and attributes.
  std::string_view default_direction = "FWD_I";
  Layout default_layout = {};  // Of src.
  Result<Problem> (*parse)(const ShapeText& text, const Traits& traits);
  std::string (*print)(const ProblemData& data);  // What ShapeText holds, after the operation.

  // Its shape and tensors.
  Result<Problem> (*with_traits)(const ProblemData& data, const Traits& traits);
  std::vector<Dimension> (*dimensions)(const ProblemData& data);
  UserTensor (*tensor)(const ProblemData& data, int user_slot);
  TensorList (*tensors)(const ProblemData& data) = StandardTensors;
  double (*bytes)(const ProblemData& data) = StandardBytes;
  // All that `tensors` can list, as manifests call them.
  std::string_view tensor_names =
      "src wei dst bia wei_scale dst_scale dst_zero_point post0 post1 post2 post3 post4 post5";

  // What its kernels see. The first is the direction of their bucket, for each of the user's.
  std::array<Direction, 5> kernel_directions = {Direction::kForward, Direction::kForward,
                                                Direction::kBackwardData,
                                                Direction::kBackwardWeights, Direction::kBackward};
  std::array<uint8_t, kSlotCount> merged_axes = {};  // Bit i: kernel axis i may join several.
  std::span<const VariableGroup> variables;          // Beyond the common ones.
  // Variables, each 0 or 1, that it has in place of a bias, scales and post-ops.
  std::string_view flag_names;

  // For the cost model of kernels of unknown structure, beyond what every product has.
  std::span<const NamedFormula> cost_terms;
  std::span<const NamedFormula> cost_features;
  std::span<const NamedFormula> cost_range;

  bool is_product = false;         // It has b, m, n and k, and a separate pass for each gradient.
  bool has_rows = false;           // Channels are the last axis, and an operand may vary by row.
  bool has_images = false;         // src and dst are batch, channels and three spatial axes.
  bool has_form = false;           // Others share its signature, and `form` tells them apart.
  bool swaps_src_and_dst = false;  // Its kernels call each by the other's name.
  bool is_reorder = false;         // Plans insert it to convert a layout.

  // A custom operation's tensors are known only to its families.
  bool is_custom() const { return name.empty(); }
  // Turns the user's slot of a tensor into the kernel's, and back.
  int SwapSlot(int slot) const { return swaps_src_and_dst ? kDstSlot - slot : slot; }
};

extern const Operation kConvOperation;
extern const Operation kDeconvOperation;
extern const Operation kInnerProductOperation;
extern const Operation kMatmulOperation;
extern const Operation kReorderOperation;
extern const Operation kCustomOperation;
extern const Operation kBatchNormOperation;

// In the order of OperationKind.
inline constexpr std::array kOperations = {
    &kConvOperation,    &kDeconvOperation, &kInnerProductOperation, &kMatmulOperation,
    &kReorderOperation, &kCustomOperation, &kBatchNormOperation};

inline const Operation& OperationOf(const ProblemData& data) {
  return *kOperations[static_cast<size_t>(data.kind())];
}
inline const Operation& OperationOf(const Problem& problem) {
  return OperationOf(ProblemAccess::Data(problem));
}

// The built-in operation of that name or signature, or else kCustomOperation.
inline const Operation& OperationNamed(std::string_view name) {
  for (const Operation* operation : kOperations) {
    if (operation->name == name) return *operation;
  }
  return kCustomOperation;
}

}  // namespace planreg::internal
