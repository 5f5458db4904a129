#include "importer/operations/tensors/element_map.h"

#include "lib/base/error.h"

namespace planreg::importer {
namespace {

// One level of a layout's nest of loops: it holds `index / divisor % size` of an axis.
struct LayoutLevel {
  int axis = 0;
  int64_t size = 1;
  int64_t divisor = 1;
  int64_t stride = 1;
};

// The axes from outermost to innermost, with `x` spelt out. docs/reference/expressions.md gives the
// code.
std::vector<int> AxisOrderOf(Layout layout, int rank) {
  constexpr int kRestField = 7;
  const auto field = [&](int i) { return static_cast<int>((layout.code() >> (3 * i)) & 7); };
  int first_unnamed = 2;
  for (int i = 0; i < kMaxRank; ++i) {
    if (field(i) != kRestField) first_unnamed = std::max(first_unnamed, field(i));
  }
  std::vector<int> order;
  for (int i = 0; i < kMaxRank && field(i) != 0; ++i) {
    if (field(i) == kRestField) {
      for (int axis = first_unnamed; axis < rank; ++axis) order.push_back(axis);
    } else if (field(i) <= rank) {
      order.push_back(field(i) - 1);
    }
  }
  return order;
}

// Innermost first.
Result<std::vector<LayoutLevel>> LevelsOf(const std::vector<int64_t>& dims,
                                          const Storage& storage) {
  const int rank = static_cast<int>(dims.size());
  std::vector<LayoutLevel> levels;
  if (storage.strides != Extents{}) {
    for (int axis = 0; axis < rank; ++axis) {
      levels.push_back({axis, dims[axis], 1, storage.strides[axis]});
    }
    return levels;
  }
  const std::vector<int> order = AxisOrderOf(storage.layout, rank);
  if (order.size() != dims.size()) {
    return internal::Invalid("the layout {} does not order {} dimensions",
                             storage.layout.ToString(), rank);
  }
  std::vector<int64_t> blocked(rank, 1);
  int64_t stride = 1;
  const auto add_level = [&](int axis, int64_t size) {
    levels.push_back({axis, size, blocked[axis], stride});
    blocked[axis] *= size;
    stride *= size;
  };
  for (int block = 2; block >= 0; --block) {
    const auto field = static_cast<int>((storage.layout.code() >> (18 + 11 * block)) & 0x7ff);
    if (const int axis = (field & 7) - 1; axis >= 0 && axis < rank) add_level(axis, field >> 3);
  }
  for (int i = rank - 1; i >= 0; --i) {
    add_level(order[i], (dims[order[i]] + blocked[order[i]] - 1) / blocked[order[i]]);
  }
  return levels;
}

}  // namespace

Result<ElementMap> ElementMap::Create(const std::vector<int64_t>& dims, const Storage& storage) {
  if (dims.size() > kMaxRank || std::ranges::any_of(dims, [](int64_t size) { return size < 0; })) {
    return internal::Invalid("a tensor needs at most {} dimensions, none negative", kMaxRank);
  }
  ElementMap map;
  if (ElementCount(dims) == 0) return map;
  PLANREG_ASSIGN(const std::vector<LayoutLevel> levels, LevelsOf(dims, storage));
  map.span_ = 1;
  map.is_blocked_ = levels.size() > dims.size();
  for (const LayoutLevel& level : levels) map.span_ += (level.size - 1) * level.stride;

  int64_t logical_stride = ElementCount(dims);
  for (int index = 0; index < std::ssize(dims); ++index) {
    logical_stride /= dims[index];
    if (dims[index] == 1) continue;
    Axis axis = {logical_stride, std::vector<int64_t>(dims[index])};
    for (const LayoutLevel& level : levels) {
      if (level.axis != index) continue;
      for (int64_t i = 0; i < dims[index]; ++i) {
        axis.offsets[i] += i / level.divisor % level.size * level.stride;
      }
    }
    map.axes_.push_back(std::move(axis));
  }
  if (!map.axes_.empty()) {
    std::sort(map.axes_.begin(), map.axes_.end() - 1,
              [](const Axis& a, const Axis& b) { return a.offsets[1] > b.offsets[1]; });
  }
  while (map.axes_.size() < 2) map.axes_.emplace(map.axes_.begin());
  return map;
}

}  // namespace planreg::importer
