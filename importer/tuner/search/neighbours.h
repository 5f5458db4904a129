#pragma once

#include <span>
#include <vector>

#include "importer/tuner/manifests/space.h"
#include "lib/base/random.h"

namespace planreg::importer {

// Points of the space to try next, the most promising first: those nearest to one of `best`, by
// the ranks of their values. A small space is listed whole, and a large one sampled. Constraints
// are not looked at. With no `best`, the order is random.
std::vector<ParameterValues> ProposeNear(const ParameterSpace& space,
                                         std::span<const ParameterValues> best,
                                         internal::Random* random);

// Whether each value is one that the space allows.
bool Contains(const ParameterSpace& space, const ParameterValues& values);

}  // namespace planreg::importer
