// Measured times by problem and kernel, which picks and predictions are judged against.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "importer/readers/timings/timing_table.h"

namespace planreg::importer {

struct TrueTimes {
  Problem problem;
  int64_t count = 1;
  std::map<std::string, double, std::less<>> times_ns;  // By kernel; positive and finite.
  std::set<std::string, std::less<>> failed;            // The kernels that cannot run it.
};

// Of repeated timings the lowest counts, as in a registry. Problems without any are left out.
std::vector<TrueTimes> TrueTimesOf(const TimingTable& table);

// A timing table that is safe to open in a spreadsheet.
std::string ToTimingTable(std::span<const TrueTimes> truths);

}  // namespace planreg::importer
