#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/writer/fit/tiling.h"

namespace planreg::internal {

struct NamedText {
  std::string name;
  std::string text;
};

// The expressions of a built-in cost model.
struct CostRecipe {
  // Defaults. A family's own parameter or value of the same name replaces one.
  std::vector<NamedText> values;
  // Each is proportional to some part of the time. The first is the constant 1.
  std::vector<NamedText> terms;
  // What the residual looks at.
  std::vector<NamedText> features;
  std::vector<NamedText> explain;
  // Sizes of the problem alone. Outside their sampled range, a pick is extrapolated.
  std::vector<NamedText> range;
};

// For kernels that cut a batched product into tiles. It reads b, m, n, k, flops, bytes and c_size.
CostRecipe TiledRecipe();

// The tiled model for a custom operation, with the formulas that were found in its timings. It
// reads `compute_units`, keys as "key.NAME", and each parameter by its alias.
CostRecipe FoundRecipe(std::string_view signature, std::span<const std::string> parameters,
                       const Tiling& tiling);
// A name that nothing else in that recipe has.
std::string ParameterAlias(std::span<const std::string> parameters, size_t index);

// Whether the tiled model reads a parameter of this name, which must then be a positive integer.
bool IsCountParameter(std::string_view name);

// For kernels of unknown structure. `signature` is "conv", "matmul", "bnorm", "reorder" or a custom
// operation with its dimensions, such as "norm(cols,rows)".
CostRecipe GenericRecipe(std::string_view signature);

}  // namespace planreg::internal
