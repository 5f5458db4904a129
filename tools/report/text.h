// Names and figures as people read them, on a page or in a terminal.
#pragma once

#include <string>
#include <string_view>

namespace planreg::regtool {

// Control characters become escapes such as \x1b.
std::string Printable(std::string_view text);

std::string FormatTime(double time_ns);  // "21.4 us"; "-" if not finite.
std::string FormatBytes(double bytes);   // "1.5 MiB"
std::string FormatShare(double share);   // "98.7%"
std::string CountOf(size_t count, std::string_view noun);

}  // namespace planreg::regtool
