#pragma once

#include "importer/tuner/scoring/true_times.h"

namespace planreg::regtool {

// Says how many rows had a zero, negative or non-numeric time, and where the first of each is.
void WarnOfSkippedRows(const importer::TimingTable& table);

// Reads a timing table, with those warnings.
Result<std::vector<importer::TrueTimes>> ReadTrueTimes(const std::string& path);

}  // namespace planreg::regtool
