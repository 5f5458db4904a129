// Seeded random problems. Each draw costs microseconds, so callers reject until their reqs hold.
//
// A draw has the operation and traits of `like`, and a rank that its layout tags allow. The one
// exception is a matmul operand whose layout is `any`, which may be given a transposed layout or
// padded strides. For a custom operation the draw is `like` itself.
#pragma once

#include "lib/base/random.h"
#include "planreg/problem.h"

namespace planreg::importer {

// Caps on Problem::OperationCount and Problem::ByteCount.
struct DrawLimits {
  double max_operations = 0;
  double max_bytes = 0;
  double tensor_core_gain = 1;  // Some problems that suit them may have this many times the work.
};

// Whether its types and its math mode let tensor cores compute it.
bool SuitsTensorCores(const Problem& problem);

// A shape such as a real network might have, for training cost models. Work spreads over the
// decades below the limits, most of it over the top two. Limits that even the smallest shapes
// break are exceeded.
Problem DrawRealistic(const Problem& like, const DrawLimits& limits, internal::Random* random);

// A small shape that is likely to expose a kernel's mistakes at the edges of tiles and images.
Problem DrawRagged(const Problem& like, internal::Random* random);

}  // namespace planreg::importer
