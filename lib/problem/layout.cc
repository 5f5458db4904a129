#include "lib/problem/layout.h"

#include <algorithm>
#include <bit>

#include "lib/base/error.h"

namespace planreg::internal {
namespace {

// The product of each axis's blocks.
Extents BlockProducts(const LayoutParts& parts) {
  Extents products = {1, 1, 1, 1, 1, 1};
  for (int i = 0; i < parts.block_count; ++i) {
    products[parts.blocks[i].axis] *= parts.blocks[i].size;
  }
  return products;
}

int64_t WholeBlocks(int64_t extent, int64_t block) {
  return block == 1 ? extent : (extent + block - 1) / block;
}

// An offset is a mixed-radix number, and each of its digits belongs to one axis. Without the
// digits of size 1, and with neighbours of one axis joined, equal lists mean equal offsets.
struct OffsetDigits {
  struct Digit {
    int axis = 0;
    int64_t size = 0;
    friend bool operator==(const Digit&, const Digit&) = default;
  };

  OffsetDigits(Layout layout, const Extents& extents) {
    const LayoutParts parts = DecodeLayout(layout);
    const Extents products = BlockProducts(parts);
    for (int i = 0; i < parts.rank; ++i) {
      const int axis = parts.order[i];
      Add(axis, WholeBlocks(extents[axis], products[axis]));
    }
    for (int i = 0; i < parts.block_count; ++i) Add(parts.blocks[i].axis, parts.blocks[i].size);
  }

  void Add(int axis, int64_t size) {
    if (size == 1) return;
    if (count > 0 && digits[count - 1].axis == axis) {
      digits[count - 1].size *= size;
    } else {
      digits[count++] = {axis, size};
    }
  }

  friend bool operator==(const OffsetDigits&, const OffsetDigits&) = default;

  std::array<Digit, kMaxRank + kMaxBlocks> digits = {};
  int count = 0;
};

// Lookups compare layouts without blocks by their long axes: those whose extent is not 1. A set of
// axes has bit i for axis i.
unsigned LongAxes(const Extents& extents) {
  unsigned axes = 0;
  for (int axis = 0; axis < kMaxRank; ++axis) axes |= unsigned{extents[axis] != 1} << axis;
  return axes;
}

// The order fields of these axes alone, with the innermost in the lowest bits.
constexpr uint32_t OrderAmong(Layout layout, unsigned axes) {
  uint32_t order = 0;
  for (int i = 0; i < kMaxRank; ++i) {
    const uint32_t field = layout.code() >> 3 * i & 7;
    if ((axes << 1 >> field & 1) != 0) order = order << 3 | field;
  }
  return order;
}

// For each set of long axes, their order in the row-major layout.
constexpr auto kRowMajorOrders = [] {
  std::array<uint32_t, 1 << kMaxRank> orders = {};
  for (unsigned axes = 0; axes < orders.size(); ++axes) {
    orders[axes] = OrderAmong(kRowMajorLayout, axes);
  }
  return orders;
}();

Layout CanonicalPlainLayout(uint32_t order, unsigned long_axes, Layout usual) {
  if (order == OrderAmong(usual, long_axes)) return usual;
  if (order == kRowMajorOrders[long_axes]) return kRowMajorLayout;
  uint64_t code = 0;
  for (const uint32_t fields : {order, kRowMajorOrders[long_axes ^ 63]}) {
    for (uint32_t rest = fields; rest != 0; rest >>= 3) code = code << 3 | (rest & 7);
  }
  return Layout::FromCode(code);
}

// Whether the code's first fields are the first `rank` axes, in any order.
bool OrdersAxes(Layout layout, int rank) {
  unsigned fields = 0;
  for (int i = 0; i < rank; ++i) fields |= 1U << (layout.code() >> 3 * i & 7);
  return fields == (2U << rank) - 2;
}

}  // namespace

unsigned BlockedAxes(Layout layout) {
  unsigned axes = 0;
  for (uint64_t rest = layout.code() >> 18; (rest & 7) != 0; rest >>= 11) {
    axes |= 1U << ((rest & 7) - 1);
  }
  return axes;
}

bool IsWellFormed(Layout layout) {
  const LayoutParts parts = DecodeLayout(layout);
  unsigned named = 0;
  for (int i = 0; i < parts.rank; ++i) named |= 1U << parts.order[i];
  const unsigned letters = named & ~(1U << kWildcardAxis);
  for (int i = 0; i < parts.block_count; ++i) {
    if ((letters >> parts.blocks[i].axis & 1) == 0 || parts.blocks[i].size == 0) return false;
  }
  const bool starts_at_a_without_gaps = (letters & (letters + 1)) == 0;
  return EncodeLayout(parts) == layout && std::popcount(named) == parts.rank &&
         starts_at_a_without_gaps && (named == letters || letters >= 3);
}

Result<Layout> ResolveLayout(Layout layout, int rank) {
  if (layout.is_any() || (layout.code() >> 3 * rank == 0 && OrdersAxes(layout, rank)))
    return layout;
  if (!IsWellFormed(layout)) return Invalid("{:#x} is not a layout code", layout.code());
  const LayoutParts given = DecodeLayout(layout);
  const auto* end = given.order.begin() + given.rank;
  if (std::find(given.order.begin(), end, kWildcardAxis) == end) {
    if (given.rank == rank) return layout;
    return Invalid("the tag {} has {} dimensions, but the tensor has {}", layout.ToString(),
                   given.rank, rank);
  }

  LayoutParts parts;
  for (int i = 0; i < given.rank; ++i) {
    if (given.order[i] == kWildcardAxis) {
      for (int axis = given.rank - 1; axis < rank; ++axis) parts.order[parts.rank++] = axis;
    } else if (given.order[i] < rank) {
      parts.order[parts.rank++] = given.order[i];
    }
  }
  for (int i = 0; i < given.block_count; ++i) {
    if (given.blocks[i].axis < rank) parts.blocks[parts.block_count++] = given.blocks[i];
  }
  return EncodeLayout(parts);
}

bool IsKernelLayout(Layout layout) {
  return OrdersAxes(layout, kMaxRank) && (!IsBlocked(layout) || IsWellFormed(layout));
}

Layout OrderOfStrides(const Extents& strides, int rank) {
  LayoutParts parts = {.rank = rank};
  for (int axis = 0; axis < rank; ++axis) {
    int outside = 0;
    for (int other = 0; other < rank; ++other) {
      outside += other < axis ? strides[other] >= strides[axis] : strides[other] > strides[axis];
    }
    parts.order[outside] = axis;
  }
  return EncodeLayout(parts);
}

int64_t PaddedElements(Layout layout, const Extents& extents) {
  constexpr int64_t kSaturated = int64_t{1} << 62;
  const LayoutParts parts = DecodeLayout(layout);
  const Extents products = BlockProducts(parts);
  int64_t count = 1;
  for (int axis = 0; axis < parts.rank; ++axis) {
    const int64_t padded = WholeBlocks(extents[axis], products[axis]) * products[axis];
    if (__builtin_mul_overflow(count, padded, &count)) count = kSaturated;
  }
  return std::min(count, kSaturated);
}

Extents DenseStrides(Layout layout, const Extents& extents) {
  Extents strides = {};
  int64_t stride = 1;
  for (int i = kMaxRank - 1; i >= 0; --i) {
    const size_t field = layout.code() >> 3 * i & 7;
    if (field == 0) continue;
    strides[field - 1] = stride;
    stride *= extents[field - 1];
  }
  return strides;
}

bool SameOffsets(Layout a, Layout b, const Extents& extents) {
  if (a == b) return true;
  if (IsBlocked(a) || IsBlocked(b)) return OffsetDigits(a, extents) == OffsetDigits(b, extents);
  const unsigned long_axes = LongAxes(extents);
  return OrderAmong(a, long_axes) == OrderAmong(b, long_axes);
}

Layout SimplestLayout(Layout layout, const Extents& extents) {
  const OffsetDigits list(layout, extents);
  unsigned outer_axes = 0;
  int outer_count = 0;
  for (; outer_count < list.count; ++outer_count) {
    const auto [axis, size] = list.digits[outer_count];
    int64_t inside = 1;
    for (int i = outer_count + 1; i < list.count; ++i) {
      if (list.digits[i].axis == axis) inside *= list.digits[i].size;
    }
    if ((outer_axes >> axis & 1) != 0 || size != WholeBlocks(extents[axis], inside)) break;
    outer_axes |= 1U << axis;
  }

  LayoutParts parts;
  const int rank = DecodeLayout(layout).rank;
  for (int axis = 0; axis < rank; ++axis) {
    if ((outer_axes >> axis & 1) == 0) parts.order[parts.rank++] = axis;
  }
  for (int i = 0; i < outer_count; ++i) parts.order[parts.rank++] = list.digits[i].axis;
  for (int i = outer_count; i < list.count; ++i) {
    const auto [axis, size] = list.digits[i];
    if (size > kMaxBlockSize || parts.block_count == kMaxBlocks) return layout;
    parts.blocks[parts.block_count++] = {axis, static_cast<int>(size)};
  }
  return EncodeLayout(parts);
}

Layout CanonicalLayout(Layout layout, const Extents& extents, Layout usual) {
  if (IsBlocked(layout)) layout = SimplestLayout(layout, extents);
  if (IsBlocked(layout) || layout == usual) return layout;
  const unsigned long_axes = LongAxes(extents);
  return CanonicalPlainLayout(OrderAmong(layout, long_axes), long_axes, usual);
}

Layout ToKernelAxes(Layout user, const AxisMap& map) {
  const LayoutParts given = DecodeLayout(user);
  unsigned reached = 0;
  for (int axis = 0; axis < given.rank; ++axis) {
    if (map[axis] != kDroppedAxis) reached |= 1U << map[axis];
  }

  LayoutParts parts;
  unsigned placed = 0;
  const auto place = [&](int axis) {
    if ((placed >> axis & 1) == 0) parts.order[parts.rank++] = axis;
    placed |= 1U << axis;
  };
  // Groups and batch axes go in front, and a missing spatial axis just before the next one.
  for (int axis = 0; axis < kMaxRank && (reached >> axis & 1) == 0; ++axis) place(axis);
  for (int i = 0; i < given.rank; ++i) {
    const int8_t axis = map[given.order[i]];
    if (axis == kDroppedAxis) continue;
    const int after_reached = static_cast<int>(std::bit_width(reached & ((1U << axis) - 1)));
    for (int next = after_reached; next <= axis; ++next) place(next);
  }
  for (int axis = 0; axis < kMaxRank; ++axis) place(axis);
  for (int i = 0; i < given.block_count; ++i) {
    parts.blocks[parts.block_count++] = {map[given.blocks[i].axis], given.blocks[i].size};
  }
  return EncodeLayout(parts);
}

Layout CanonicalKernelLayout(Layout user, const Extents& dims, const AxisMap& map,
                             const Extents& extents, Layout usual) {
  if (IsBlocked(user)) {
    AxisMap relevant = map;
    for (int axis = 0; axis < kMaxRank; ++axis) {
      if (dims[axis] == 1 && (BlockedAxes(user) >> axis & 1) == 0) relevant[axis] = kDroppedAxis;
    }
    return CanonicalLayout(ToKernelAxes(user, relevant), extents, usual);
  }
  uint32_t order = 0;
  unsigned long_axes = 0;
  for (uint64_t rest = user.code(); rest != 0; rest >>= 3) {
    const size_t axis = (rest & 7) - 1;
    if (dims[axis] == 1 || (long_axes >> map[axis] & 1) != 0) continue;
    order = order << 3 | (map[axis] + 1);
    long_axes |= 1U << map[axis];
  }
  return CanonicalPlainLayout(order, long_axes, usual);
}

Layout ToUserAxes(Layout kernel, const AxisMap& map, int rank) {
  const LayoutParts given = DecodeLayout(kernel);
  LayoutParts parts;
  for (int i = -1; i < given.rank; ++i) {
    const int kernel_axis = i < 0 ? kDroppedAxis : given.order[i];
    for (int axis = 0; axis < rank; ++axis) {
      if (map[axis] == kernel_axis) parts.order[parts.rank++] = axis;
    }
  }
  for (int i = 0; i < given.block_count; ++i) {
    int axis = rank - 1;
    while (axis >= 0 && map[axis] != given.blocks[i].axis) --axis;
    if (axis >= 0) parts.blocks[parts.block_count++] = {axis, given.blocks[i].size};
  }
  return EncodeLayout(parts);
}

}  // namespace planreg::internal
