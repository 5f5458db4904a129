// The kernels that a packed registry keeps for the shapes that its workload did not have.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "planreg/selector.h"

namespace planreg::importer {

// Seeded shapes with the traits of `like`: realistic ones, or else awkward ones.
std::vector<Problem> DrawOtherShapes(const Problem& like, bool is_ragged);

// What those shapes have in common with `like`, as text.
std::string WhatDrawsKeep(const Problem& like);

// Up to three kernels, each of which makes the shapes much faster than the fallback and those
// before.
std::vector<std::string> ChooseGeneralKernels(const Selector& selector, Query query,
                                              std::span<const Problem> shapes);

}  // namespace planreg::importer
