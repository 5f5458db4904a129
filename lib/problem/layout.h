// Arithmetic on layouts. A layout is *resolved* when it is not `any`, has no `x`, and so names
// each axis of its tensor once. Extents beyond its rank do not matter.
#pragma once

#include <array>
#include <cstdint>

#include "planreg/problem.h"

namespace planreg::internal {

inline constexpr int kMaxBlocks = 3;
inline constexpr int kMaxBlockSize = 255;
inline constexpr int kWildcardAxis = 6;  // `x`

struct LayoutBlock {
  int axis = 0;
  int size = 1;
};

// Both lists run from outermost to innermost. Axes count from 0.
struct LayoutParts {
  int rank = 0;
  std::array<int, kMaxRank> order = {};
  int block_count = 0;
  std::array<LayoutBlock, kMaxBlocks> blocks = {};
};

constexpr LayoutParts DecodeLayout(Layout layout) {
  LayoutParts parts;
  for (uint64_t rest = layout.code() & 0777777; (rest & 7) != 0; rest >>= 3) {
    parts.order[parts.rank++] = static_cast<int>(rest & 7) - 1;
  }
  for (uint64_t rest = layout.code() >> 18; (rest & 7) != 0 && parts.block_count < kMaxBlocks;
       rest >>= 11) {
    parts.blocks[parts.block_count++] = {static_cast<int>(rest & 7) - 1,
                                         static_cast<int>(rest >> 3 & 255)};
  }
  return parts;
}

constexpr Layout EncodeLayout(const LayoutParts& parts) {
  uint64_t code = 0;
  for (int i = 0; i < parts.rank; ++i) code |= static_cast<uint64_t>(parts.order[i] + 1) << 3 * i;
  for (int i = 0; i < parts.block_count; ++i) {
    const LayoutBlock block = parts.blocks[i];
    code |= static_cast<uint64_t>((block.axis + 1) | block.size << 3) << (18 + 11 * i);
  }
  return Layout::FromCode(code);
}

// `abcdef`
inline constexpr Layout kRowMajorLayout = EncodeLayout({6, {0, 1, 2, 3, 4, 5}});

constexpr bool HasStrides(const Extents& strides) {
  return (strides[0] | strides[1] | strides[2] | strides[3] | strides[4] | strides[5]) != 0;
}

constexpr bool IsBlocked(Layout layout) { return layout.code() >> 18 != 0; }
// Bit i is set if axis i has an inner block.
unsigned BlockedAxes(Layout layout);

// Whether Layout::Parse could have made it. Codes also come from the C interface and from files.
bool IsWellFormed(Layout layout);

// Expands `x` for a tensor of `rank` dimensions. `any` stays as it is. Allocates only to fail.
Result<Layout> ResolveLayout(Layout layout, int rank);

// Whether it is well-formed and resolved, with six axes. Check a computed code with this.
bool IsKernelLayout(Layout layout);

// The plain layout whose axes are in order of falling stride.
Layout OrderOfStrides(const Extents& strides, int rank);

// The functions below take resolved layouts.

// Elements in the buffer, with each axis padded to whole blocks. Saturates at 2^62.
int64_t PaddedElements(Layout layout, const Extents& extents);

// The element stride of each axis, for a layout without blocks.
Extents DenseStrides(Layout layout, const Extents& extents);

// Whether both put every element at the same offset of an equally large buffer.
bool SameOffsets(Layout a, Layout b, const Extents& extents);

// The layout with the same offsets that has the fewest blocks, and its idle axes outermost.
Layout SimplestLayout(Layout layout, const Extents& extents);

// One layout of six axes that stands for all those with the same offsets: `usual` if that is among
// them, or else row-major if that is. `usual` has no blocks.
Layout CanonicalLayout(Layout layout, const Extents& extents, Layout usual);

// The kernel axis that holds each of a user's axes. Several may share one.
using AxisMap = std::array<int8_t, kMaxRank>;
inline constexpr int8_t kDroppedAxis = -1;  // For an axis of size 1 that has no block.

// From the user's axes to all six kernel axes. One that the map does not reach has size 1, and is
// put where it would be in a tensor of higher rank.
Layout ToKernelAxes(Layout user, const AxisMap& map);
// The canonical layout of ToKernelAxes, in which the user's axes of size 1 have no say.
// `dims` is over the user's axes, and `extents` over the kernel's.
Layout CanonicalKernelLayout(Layout user, const Extents& dims, const AxisMap& map,
                             const Extents& extents, Layout usual);
// The reverse of ToKernelAxes. Axes that share a kernel axis keep their logical order.
Layout ToUserAxes(Layout kernel, const AxisMap& map, int rank);

}  // namespace planreg::internal
