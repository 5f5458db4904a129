#pragma once

#include <vector>

#include "importer/tuner/search/kernel_table.h"
#include "importer/tuner/search/problem_source.h"
#include "importer/tuner/search/targets.h"

namespace planreg::importer {

struct TrainingProblem {
  const Problem* problem = nullptr;
  const Problem* like = nullptr;
};

// Draws problems until each of the table's families, and each of its kernels, fits enough of them.
// All kernels share the list, so that they can be compared.
std::vector<TrainingProblem> ChooseTrainingSet(const Target& target, KernelTable* table,
                                               ProblemSource* source);

}  // namespace planreg::importer
