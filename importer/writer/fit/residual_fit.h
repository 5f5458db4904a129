#pragma once

#include <span>

#include "importer/writer/fit/residual_inputs.h"
#include "importer/writer/fit/sample_table.h"
#include "schema/residual_generated.h"

namespace planreg::internal {

// The network output that multiplies a time by `factor`.
double CorrectionFor(double factor);

// Trains a residual on at least one problem.
schema::ResidualT FitResidual(const SampleTable& table, std::span<const RankedProblem> problems);

}  // namespace planreg::internal
