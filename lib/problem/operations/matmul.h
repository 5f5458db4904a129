// Shared by the two halves of matmul.
#pragma once

#include "lib/problem/operation.h"

namespace planreg::internal {

inline constexpr int kMaxBatchRank = kMaxRank - 2;
inline constexpr std::array<Extents MatmulShape::*, kSlotCount> kStrideMembers = {
    &MatmulShape::src_strides, &MatmulShape::wei_strides, &MatmulShape::dst_strides};

struct GivenMatmul {
  MatmulShape shape;                           // Strides beyond its rank are 0.
  std::array<int8_t, kMaxBatchRank> moved_to;  // The kernel axis of each batch axis, if it has one.
};

// A tensor's sizes in logical order. Those beyond the rank are 1.
Extents MatmulDims(const MatmulShape& shape, int slot);

Result<Problem> ParseMatmul(const ShapeText& text, const Traits& traits);
std::string PrintMatmul(const ProblemData& data);

}  // namespace planreg::internal
