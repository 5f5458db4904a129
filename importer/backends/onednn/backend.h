// Builds a registry whose kernels are oneDNN's own implementations and layout choices.
#pragma once

#include "importer/tuner/search/build.h"

namespace planreg::importer {

// Random problems for each set of traits, to train the models on.
inline constexpr int kOneDnnTrainingProblems = 96;

// As BuildRegistry, but the options about families do not apply. The device is one from
// ChooseOneDnnDevice, and the worker command must lead to ServeOneDnnJobs.
Result<BuildReport> BuildOneDnnRegistry(const BuildOptions& options,
                                        int training_problems = kOneDnnTrainingProblems);

// The main function of a worker process. It checks each kernel on the problem that it times.
int ServeOneDnnJobs(size_t device_number);

}  // namespace planreg::importer
