#pragma once

#include "importer/tuner/scoring/score.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {

// The figures of each bucket beside the baselines', and the worst picks.
void PrintScorecard(const importer::Scorecard& card);

// One object; docs/reference/registries.md gives its fields.
Json DescribeScorecard(const importer::Scorecard& card);

}  // namespace planreg::regtool
