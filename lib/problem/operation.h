// What the rest of this folder asks of an operation. A new one is a file that defines an
// Operation, an enumerator of OperationKind, and a row of the table in operation.cc.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/problem/data.h"
#include "lib/problem/layout.h"
#include "lib/problem/variables.h"

namespace planreg::internal {

// The parts of a problem's text that decide its shape.
struct ShapeText {
  std::string_view operation;
  std::string_view descriptor;  // Without its name.
  int64_t batch = 0;            // --mb
  std::string_view strides;     // --strides
};

// The src, wei or dst tensor, in the user's terms.
struct UserTensor {
  int rank = 0;  // 0 if the operation has no such tensor.
  Extents dims = {};
  const Extents* strides = nullptr;  // Into the problem; null unless it gave strides.
  AxisMap natural = {};              // Where its axes would be if none were dropped or merged.
  AxisMap actual = {};
};

// Variables that one function reads. It is given the name's position in `names`.
struct VariableGroup {
  std::string_view names;
  double (*read)(const ProblemData& data, int index);
  Variable kind = {};  // All but its id.
};

struct Operation {
  std::string_view name;       // Empty for custom operations.
  std::string_view signature;  // Likewise.
  std::string_view options;    // The keys of those it takes, beyond types and attributes.
  bool defaults_to_bias;       // Whether --dir is FWD_B unless given, rather than FWD_I.

  Result<Problem> (*parse)(const ShapeText& text, const Traits& traits);
  std::string (*print)(const ProblemData& data);  // What ShapeText holds, after the operation.
  Result<Problem> (*with_traits)(const ProblemData& data, const Traits& traits);
  std::vector<Dimension> (*dimensions)(const ProblemData& data);
  UserTensor (*tensor)(const ProblemData& data, int user_slot);
  std::span<const VariableGroup> variables;  // Beyond the common ones.
  bool is_product;                           // Whether it also has b, m, n, k and the like.
};

extern const Operation kConvOperation;
extern const Operation kDeconvOperation;
extern const Operation kInnerProductOperation;
extern const Operation kMatmulOperation;
extern const Operation kReorderOperation;
extern const Operation kCustomOperation;
extern const Operation kBatchNormOperation;

const Operation& OperationOf(OperationKind kind);
// The built-in operation of that name, or else kCustomOperation.
const Operation& OperationNamed(std::string_view name);

// Whether every operation has a variable of that name. Allocates nothing.
bool IsCommonVariable(std::string_view name);

// "norm(cols,rows)" for a custom problem, and the dimensions that such a signature lists.
std::string_view CustomSignature(const ProblemData& data);
std::vector<std::string_view> CustomDimensionNames(std::string_view signature);

// A custom operation's well-formed tag over six axes, since its rank is unknown: `ba` is `bacdef`.
Layout CustomKernelLayout(Layout tag);

}  // namespace planreg::internal
