#pragma once

#include <vector>

#include "importer/tuner/search/problem_source.h"
#include "importer/tuner/search/roster.h"
#include "importer/tuner/search/targets.h"

namespace planreg::importer {

struct TrainingProblem {
  const Problem* problem = nullptr;
  const Problem* like = nullptr;
};

// Draws problems until each of the roster's families, and each of its kernels, fits enough of them.
// All kernels share the list, so that they can be compared.
std::vector<TrainingProblem> ChooseTrainingSet(const Target& target, Roster* roster,
                                               ProblemSource* source);

}  // namespace planreg::importer
