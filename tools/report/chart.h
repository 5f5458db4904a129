// Scatter charts with two logarithmic axes, as inline SVG. report_style.cc styles their classes.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "tools/report/html.h"

namespace planreg::regtool {

// Series below this have a colour of their own; all others are grey.
inline constexpr size_t kSeriesColours = 8;

struct ChartAxis {
  std::string title;
  bool is_time = false;  // Its values are nanoseconds.
};

struct ChartDot {
  enum class Kind : uint8_t { kSmall, kLarge, kRinged };

  double x = 0;  // A dot is drawn only if both are positive and finite.
  double y = 0;
  size_t series = 0;
  Kind kind = Kind::kSmall;
  Html tooltip;
};

// The line y = level, or y = level * x if it rises, between two values of x.
struct ChartGuide {
  double level = 0;
  bool rises = false;
  size_t series = kSeriesColours;
  bool is_dashed = false;
  std::string label;
  double from_x = 0;
  double to_x = std::numeric_limits<double>::infinity();
};

struct Chart {
  std::string description;  // For screen readers.
  ChartAxis x;
  ChartAxis y;
  bool has_equal_axes = false;
  int height = 400;
  std::vector<ChartDot> dots;  // Later ones lie on top.
  std::vector<ChartGuide> guides;
};

Html DrawChart(const Chart& chart);

// A dot to stand in a legend or a table.
Html Swatch(size_t series, ChartDot::Kind kind = ChartDot::Kind::kLarge);

std::string FormatDuration(double time_ns);  // "21.4 µs"
// Three digits at most, and an SI prefix: "1.5k", or with a unit "4.8 TB/s".
std::string FormatQuantity(double value, std::string_view unit = {});

// At most `limit` items, evenly spaced.
template <typename T>
std::vector<const T*> Thinned(const std::vector<T>& items, size_t limit) {
  std::vector<const T*> kept(items.size() < limit ? items.size() : limit);
  for (size_t i = 0; i < kept.size(); ++i) kept[i] = &items[i * items.size() / kept.size()];
  return kept;
}

}  // namespace planreg::regtool
