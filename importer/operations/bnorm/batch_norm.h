#pragma once

#include "importer/operations/draw.h"

namespace planreg::importer {

// The draws of draw.h. The shapes keep the layout of `like`.
Problem DrawRealisticBatchNorm(const Problem& like, const DrawLimits& limits,
                               internal::Random* random);
Problem DrawRaggedBatchNorm(const Problem& like, internal::Random* random);

// Whether a batch normalisation sums over its channels before it writes results.
bool TakesSums(const Problem& problem);

}  // namespace planreg::importer
