#pragma once

#include <array>
#include <cstdint>

#include "planreg/problem.h"

namespace planreg::internal {

// Two problems of one bucket with equal keys agree in every variable that is a trait and not a
// launch constant. It is never stored.
using TraitKey = std::array<uint64_t, 5>;

TraitKey TraitKeyOf(const Problem& problem);

}  // namespace planreg::internal
