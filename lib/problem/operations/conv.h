// Shared by the two halves of convolution, deconvolution and inner product.
#pragma once

#include "lib/problem/operation.h"

namespace planreg::internal {

inline constexpr int kSpatialAxes = 3;
inline constexpr std::string_view kSpatialLetters = "dhw";
inline constexpr std::array<ConvAxis ConvShape::*, kSpatialAxes> kAxisMembers = {
    &ConvShape::depth, &ConvShape::height, &ConvShape::width};

// An inner product is held as the convolution whose filter covers its input.
struct GivenConv {
  ConvShape shape;  // With outputs deduced, and unit axes where there are none.
  std::array<int8_t, kSpatialAxes> moved_to;  // Where each axis went when unit axes were dropped.
  bool is_flattened;
};

// Only an inner product may have a spatial rank of 0.
Result<Problem> CreateConv(OperationKind kind, const ConvShape& shape, const Traits& traits);

// The leading padding that benchdnn gives an axis whose output size is known.
int64_t DeducedPadding(OperationKind kind, const ConvAxis& axis);

Result<Problem> ParseConv(const ShapeText& text, const Traits& traits);
Result<Problem> ParseInnerProduct(const ShapeText& text, const Traits& traits);
std::string PrintConv(const ProblemData& data);
std::vector<Dimension> ConvDimensions(const ProblemData& data);

}  // namespace planreg::internal
