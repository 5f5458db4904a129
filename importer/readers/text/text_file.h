#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "planreg/status.h"

namespace planreg::importer {

inline constexpr size_t kMaxTextFileBytes = size_t{1} << 30;
inline constexpr size_t kMaxLineBytes = size_t{1} << 20;

// Reads a file or pipe of UTF-8 or UTF-16. The result is UTF-8: every line ends in '\n', byte-order
// marks are gone, and no-break spaces are ordinary ones.
Result<std::string> ReadTextFile(const std::string& path);
// The same for UTF-8 that was already read.
Result<std::string> CleanText(std::string text, std::string_view path);

// Removes the first line from `text`, and returns it without its end.
std::string_view TakeLine(std::string_view& text);

}  // namespace planreg::importer
