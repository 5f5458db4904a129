// What batch normalisation has beyond an Operation's usual parts.
#pragma once

#include <string>
#include <string_view>

#include "lib/problem/operation.h"

namespace planreg::internal {

// The traits that decide which tensors a problem has, as its variables name them.
inline constexpr std::string_view kBatchNormTraitNames =
    "given_statistics scaled shifted fused_relu fused_add saves_statistics masked scale_gradient "
    "shift_gradient";
inline constexpr std::array<std::string_view, 13> kBatchNormTensorNames = {
    "src",      "dst",      "mean",       "variance",   "scale",   "shift",       "mask",
    "diff_src", "diff_dst", "diff_scale", "diff_shift", "src_add", "diff_src_add"};

// benchdnn's letters, in any order and letter case.
Result<BatchNormFlags> ParseBatchNormFlags(std::string_view letters);
std::string PrintBatchNormFlags(const BatchNormFlags& flags);

// The problem must be a batch normalisation.
const BatchNormShape& BatchNormShapeOf(const Problem& problem);
TensorList BatchNormTensors(const ProblemData& data);
double BatchNormBytes(const ProblemData& data);
// Continues TraitsExpression.
std::string BatchNormConditions(const ProblemData& data);

}  // namespace planreg::internal
