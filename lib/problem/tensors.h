// The tensors of a built-in operation, as the user sees them and as kernels do.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "planreg/problem.h"

namespace planreg::internal {

// The three tensors that have layouts of their own, in the normalised problem's terms.
enum class Slot : uint8_t { kSrc = 0, kWei = 1, kDst = 2, kNone = 3 };
inline constexpr int kSlotCount = 3;
inline constexpr std::array<std::string_view, kMaxPostOps> kOperandNames = {
    "post0", "post1", "post2", "post3", "post4", "post5"};

struct TensorInfo {
  // "src", "diff_dst", "bia", "wei_scale", "dst_scale", "dst_zero_point", "post0", ...
  std::string_view name;
  // What manifests call it. There is no "diff_", and a deconvolution swaps src and dst.
  std::string_view kernel_name;
  DataType type = DataType::kNone;
  bool is_read = false;
  bool is_written = false;  // An output under a sum post-op is read too.
  // Whose layout it has. A per-tensor operand follows the output; vectors have kNone.
  Slot slot = Slot::kNone;
  int rank = 0;  // `dims` and `strides` are the user's, in logical order.
  Extents dims = {};
  Extents strides = {};  // All zero unless the problem gave strides.
};

struct TensorList {
  std::array<TensorInfo, 16> items;
  size_t size = 0;

  const TensorInfo* begin() const { return items.data(); }
  const TensorInfo* end() const { return items.data() + size; }
};

// Empty for a custom operation, whose family declares its tensors.
TensorList TensorsOf(const Problem& problem);

// A kernel layout orders all six kernel axes, whatever the problem's rank:
//   conv src and dst   mb, channel, d, h, w, and a last axis of size 1
//   conv wei           g, oc, ic, kd, kh, kw
//   matmul             four batch axes, then rows and columns
// This reads a manifest's tag for a slot. For conv, `x` is the three spatial axes, so weights
// are "axcb" (g, spatial, ic, oc) or "abxc". For matmul only "abx", row-major, is needed.
// Spatial axes, batch axes and the rows of src and dst may be merged, so they cannot have blocks.
Result<Layout> ParseKernelLayout(std::string_view signature, Slot slot, std::string_view tag);

Extents KernelExtents(const Problem& problem, Slot slot);
// The user's layout over kernel axes, or `any`. Layouts with the same offsets give the same one.
Layout KernelLayout(const Problem& problem, Slot slot);

// Whether the user's strides leave gaps. Such a tensor serves as no layout, and no reorder can
// read or write it: only a kernel that takes it as it lies.
bool IsStrided(const Problem& problem, Slot slot);

// Whether a kernel that expects `layout` can use the user's tensor as it lies: the user left the
// layout open, or the two put every element at the same offset.
bool ServesAs(const Problem& problem, Slot slot, Layout layout);

// The tag, over the user's own dimensions, that a tensor has when its kernel expects `layout`:
// the user's if one was given, and otherwise `layout` translated back.
Layout UserLayout(const Problem& problem, Slot slot, Layout layout);

// The size of the user's tensor when its kernel expects `layout`, padding and strides included.
uint64_t TensorBytes(const Problem& problem, const TensorInfo& tensor, Layout layout);

}  // namespace planreg::internal
