#pragma once

#include "importer/workload/timing_table.h"

namespace planreg::regtool {

// Says how many rows had a zero, negative or non-numeric time, and where the first of each is.
void WarnOfSkippedRows(const importer::TimingTable& table);

}  // namespace planreg::regtool
