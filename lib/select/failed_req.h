#pragma once

#include <span>
#include <string>

#include "lib/expr/program.h"

namespace planreg::internal {

// What it is about the problem that makes a req fail, as " (src_type is bf16, k is 7)". Empty if
// only the descriptor or the device is to blame. `values` are those of all the program's nodes.
std::string WhyReqFails(const Program& program, std::span<const double> values, uint16_t req,
                        const Problem& problem);

}  // namespace planreg::internal
