// What batch normalisation has beyond an Operation's usual parts.
#pragma once

#include <string>
#include <string_view>

#include "lib/problem/operation.h"

namespace planreg::internal {

// benchdnn's letters, in any order and letter case.
Result<BatchNormFlags> ParseBatchNormFlags(std::string_view letters);
std::string PrintBatchNormFlags(const BatchNormFlags& flags);

// The problem must be a batch normalisation.
const BatchNormShape& BatchNormShapeOf(const Problem& problem);

}  // namespace planreg::internal
