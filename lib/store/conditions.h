// Reads back the conditions that pins and extensions are stored with.
#pragma once

#include <string>
#include <string_view>

#include "lib/store/records.h"

namespace planreg::internal {

// The extension that keeps a user's kernel to the types that it was checked on. It is stored as
// failed, though nothing went wrong.
inline constexpr std::string_view kUntriedTypes = "untried types";

// The req that a failed extension gives its kernel.
std::string ReqOfFailedExtension(std::string_view condition);
// Null if the req has another origin.
const schema::Extension* ExtensionBehind(const schema::Expression& req,
                                         const schema::Descriptor& descriptor);
// In words that follow the kernel's name: "was checked only for f32".
std::string DescribeFailedExtension(std::string_view name, std::string_view condition);

// A pin's condition gives its ranges, "m >= 1 && m <= 4", and then the problem's traits.
std::string_view RangesOfPin(std::string_view condition);
// The share of all sizes that lies in those ranges.
long double ShareOfPin(std::string_view condition);

}  // namespace planreg::internal
