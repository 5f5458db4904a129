// What the commands that read timings tell the user about them, and about the file they go to.
#pragma once

#include <string>

#include "importer/inspect/registry_view.h"
#include "importer/readers/timings/timing_table.h"

namespace planreg::regtool {

// Says which rows and columns were left out, and how a number with two readings was read.
void WarnOfTable(const importer::TimingTable& table, const std::string& path);

// A model learns which kernel is faster from problems that several were timed on.
void WarnIfOnlyWinners(const importer::TimingTable& table, const std::string& path);

// Says what starting afresh discards of the file, and whether a new device may be a stored one
// under a shorter or longer name.
void WarnOfOutput(const std::string& path, const std::string& device, bool starts_afresh);

}  // namespace planreg::regtool
