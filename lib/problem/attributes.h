// The text of post-ops, scales, zero points and the bias mask.
#pragma once

#include <string>
#include <string_view>

#include "lib/problem/data.h"

namespace planreg::internal {

// Masks name the dimensions of a tensor, so each function needs the problem that they belong to.
// The parsers take lower-case text, and give kUnsupported for what Traits cannot hold.
Status ParsePostOps(const ProblemData& data, std::string_view text, Traits& traits);
Status ParseScales(const ProblemData& data, std::string_view text, Traits& traits);
Status ParseZeroPoints(const ProblemData& data, std::string_view text, Traits& traits);
Status ParseBiasMask(const ProblemData& data, std::string_view text, Traits& traits);

// Each gives nothing where the attribute has its default.
std::string PrintPostOps(const ProblemData& data);
std::string PrintScales(const ProblemData& data);
std::string PrintZeroPoints(const ProblemData& data);
std::string PrintBiasMask(const ProblemData& data);

inline constexpr std::string_view kDefaultBiasMask = "2";

}  // namespace planreg::internal
