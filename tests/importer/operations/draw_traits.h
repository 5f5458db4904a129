#pragma once

#include "lib/base/random.h"
#include "planreg/problem.h"

namespace planreg::importer {

// Traits that are valid for the shape of `like` and fall in its bucket.
Traits DrawTraits(const Problem& like, internal::Random* random);

}  // namespace planreg::importer
