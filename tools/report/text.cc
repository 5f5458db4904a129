#include "tools/report/text.h"

#include <fmt/core.h>

#include <cmath>

namespace planreg::regtool {
namespace {

std::string ThreeDigits(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // The C1 controls, in UTF-8.
      printable += fmt::format("\\u{:04x}", next);
      ++i;
    } else if (byte < 0x20 || byte == 0x7f) {
      printable += fmt::format("\\x{:02x}", byte);
    } else {
      printable += text[i];
    }
  }
  return printable;
}

std::string FormatTime(double time_ns) {
  if (!std::isfinite(time_ns)) return "-";
  if (time_ns < 999.5) return fmt::format("{:.0f} ns", time_ns);
  if (time_ns < 999.5e3) return ThreeDigits(time_ns / 1e3, "us");
  if (time_ns < 999.5e6) return ThreeDigits(time_ns / 1e6, "ms");
  return ThreeDigits(time_ns / 1e9, "s");
}

std::string FormatBytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return ThreeDigits(bytes, unit);
  }
  return ThreeDigits(bytes / 1024, "TiB");
}

std::string FormatShare(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string CountOf(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace planreg::regtool
