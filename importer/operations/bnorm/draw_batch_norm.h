// The draws of draw.h for batch normalisation. The shapes keep the layout of `like`.
#pragma once

#include "importer/operations/draw.h"

namespace planreg::importer {

Problem DrawRealisticBatchNorm(const Problem& like, const DrawLimits& limits,
                               internal::Random* random);
Problem DrawRaggedBatchNorm(const Problem& like, internal::Random* random);
Traits DrawBatchNormTraits(const Problem& like, internal::Random* random);

}  // namespace planreg::importer
