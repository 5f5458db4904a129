// Where each element of a tensor lies in its buffer. This deliberately shares no code with the
// library's layouts, so that a check also tests how plans translate them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "importer/operations/tensors/storage.h"

namespace planreg::importer {

class ElementMap {
 public:
  // Fails if the layout does not cover the dimensions.
  static Result<ElementMap> Create(const std::vector<int64_t>& dims, const Storage& storage);

  // In elements, with block padding and the gaps between strides.
  int64_t span() const { return span_; }
  bool is_blocked() const { return is_blocked_; }

  // Calls visit(position in logical order, offset in the buffer) once for each element.
  template <typename Visit>
  void ForEach(Visit visit) const {
    if (span_ > 0) VisitFrom(0, 0, 0, visit);
  }

 private:
  struct Axis {
    int64_t logical_stride = 0;
    std::vector<int64_t> offsets = {0};  // An element's offset is the sum over its axes.
  };

  template <typename Visit>
  void VisitFrom(size_t depth, int64_t position, int64_t offset, Visit& visit) const {
    const Axis& axis = axes_[depth];
    if (depth + 2 < axes_.size()) {
      for (int64_t i = 0; i < std::ssize(axis.offsets); ++i) {
        VisitFrom(depth + 1, position + i * axis.logical_stride, offset + axis.offsets[i], visit);
      }
      return;
    }
    // Square tiles keep both sides of a transposition in the cache.
    constexpr int64_t kTile = 32;
    const int64_t* columns = axes_.back().offsets.data();
    const int64_t width = std::ssize(axes_.back().offsets);
    const int64_t height = std::ssize(axis.offsets);
    for (int64_t top = 0; top < height; top += kTile) {
      for (int64_t left = 0; left < width; left += kTile) {
        const int64_t right = std::min(left + kTile, width);
        for (int64_t row = top; row < std::min(top + kTile, height); ++row) {
          const int64_t row_position = position + row * axis.logical_stride;
          const int64_t row_offset = offset + axis.offsets[row];
          for (int64_t i = left; i < right; ++i) visit(row_position + i, row_offset + columns[i]);
        }
      }
    }
  }

  // At least two, unless the tensor is empty. The last is the innermost in logical order, and the
  // one before it is the innermost of the others in the buffer.
  std::vector<Axis> axes_;
  int64_t span_ = 0;
  bool is_blocked_ = false;
};

}  // namespace planreg::importer
