// The normalised problem: what keys are made of, and what kernels see.
//
// Deconvolution and inner product become convolutions, so that one set of families serves all
// three. A deconvolution swaps src with dst, ic with oc, and forward with backward-data.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/hash.h"
#include "planreg/problem.h"

namespace planreg::internal {

// What all problems of a bucket share, apart from the device.
struct Requirements {
  // "conv", "matmul", "reorder", or a custom name with its sorted keys:
  // "norm(cols,dtype=bf16,rows)". It lives as long as the problem.
  std::string_view signature;
  Direction direction = Direction::kForward;
  uint8_t a_bits = 0;  // Element sizes of the two inputs of the product.
  uint8_t b_bits = 0;

  friend bool operator==(const Requirements&, const Requirements&) = default;
};

Requirements RequirementsOf(const Problem& problem);

// The sizes that a custom operation's signature lists; none for a built-in one.
std::vector<std::string_view> SizeNamesOf(std::string_view signature);

// The canonical encoding of the whole normalised problem, and its hash. Both are stored in
// registries. They leave out launch constants and the demand for determinism.
std::string_view CanonicalBytes(const Problem& problem);
Hash128 KeyOf(const Problem& problem);

bool IsCustom(const Problem& problem);
// Whether it can be written only as "name=value" words, which a registry of format 1 cannot hold.
bool NeedsKeySpelling(const Problem& problem);
// benchdnn allows a batch of 0 in convolutions and inner products.
bool IsEmpty(const Problem& problem);

// The same shape with other traits.
Result<Problem> WithTraits(const Problem& problem, const Traits& traits);

// Copying a tensor between two layouts, both over the six axes of `extents`. As text it is
// "reorder --dt=f32 --stag=abcdef --dtag=acdebf 8x64x1x56x56x1". Allocates nothing if valid.
Result<Problem> ReorderProblem(const Extents& extents, DataType type, Layout from, Layout to);

}  // namespace planreg::internal
