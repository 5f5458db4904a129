#include "tools/report/chart.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tools/report/text.h"

namespace planreg::regtool {
namespace {

constexpr int kChartWidth = 560;
constexpr int kPlotLeft = 66;
constexpr int kPlotTop = 8;
constexpr int kPlotWidth = kChartWidth - kPlotLeft - 14;
constexpr int kRoomBelowPlot = 46;

bool HasLogarithm(double value) { return value > 0 && std::isfinite(value); }

// Maps values to shares of an axis' length.
class LogScale {
 public:
  void Cover(double value) {
    if (!HasLogarithm(value)) return;
    low_ = std::min(low_, std::log10(value));
    high_ = std::max(high_, std::log10(value));
  }

  // Call it once, after Cover. It leaves a margin, and room for two ticks.
  void Pad() {
    if (low_ > high_) low_ = high_ = 0;
    const double margin = std::max(0.05 * (high_ - low_), (1 - (high_ - low_)) / 2);
    low_ -= margin;
    high_ += margin;
  }

  double ShareOf(double value) const { return (std::log10(value) - low_) / (high_ - low_); }
  double low() const { return std::pow(10, low_); }
  double high() const { return std::pow(10, high_); }

  std::vector<double> Ticks() const {
    const double decades = high_ - low_;
    const std::vector<double> multiples = decades < 2.4   ? std::vector{1.0, 2.0, 5.0}
                                          : decades < 3.8 ? std::vector{1.0, 3.0}
                                                          : std::vector{1.0};
    const int step = static_cast<int>(std::ceil(decades / 8));
    std::vector<double> ticks;
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += step) {
      for (const double multiple : multiples) {
        const double tick = multiple * std::pow(10, power);
        if (tick >= low() && tick <= high()) ticks.push_back(tick);
      }
    }
    return ticks;
  }

 private:
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
};

std::string TickLabel(const ChartAxis& axis, double value) {
  if (!axis.is_time) return FormatQuantity(value);
  constexpr std::string_view kUnits[] = {"ns", "µs", "ms", "s"};
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < std::size(kUnits); ++unit) value /= 1000;
  return fmt::format("{:g} {}", value, kUnits[unit]);
}

std::string SeriesClasses(size_t series, ChartDot::Kind kind) {
  constexpr std::string_view kKinds[] = {" small", "", " ringed"};
  return fmt::format("s{}{}", std::min(series, kSeriesColours), kKinds[static_cast<int>(kind)]);
}

// Its coordinates start at the top left corner of the plot.
class ChartPainter {
 public:
  explicit ChartPainter(const Chart& chart)
      : chart_(chart), height_(chart.height - kPlotTop - kRoomBelowPlot) {
    for (const ChartDot& dot : chart.dots) {
      x_.Cover(dot.x);
      (chart.has_equal_axes ? x_ : y_).Cover(dot.y);
    }
    for (const ChartGuide& guide : chart.guides) {
      if (guide.rises) continue;
      y_.Cover(1.3 * guide.level);  // With room for the label.
      x_.Cover(4 * guide.from_x);
    }
    x_.Pad();
    y_.Pad();
    if (chart.has_equal_axes) y_ = x_;
  }

  Html Paint() const {
    Html lines, dots, labels;
    for (const ChartGuide& guide : chart_.guides) PaintGuide(guide, &lines, &labels);
    for (const ChartDot& dot : chart_.dots) {
      if (!HasLogarithm(dot.x) || !HasLogarithm(dot.y)) continue;
      constexpr double kRadii[] = {2.4, 3.8, 4.6};
      dots +=
          Markup("<circle class='{}' cx='{:.1f}' cy='{:.1f}' r='{}'><title>{}</title></circle>\n",
                 SeriesClasses(dot.series, dot.kind), X(dot.x), Y(dot.y),
                 kRadii[static_cast<int>(dot.kind)], dot.tooltip);
    }
    return Markup(
        "<svg class='chart' viewBox='{} {} {} {}' role='img' aria-label='{}'>\n{}{}{}{}</svg>\n",
        -kPlotLeft, -kPlotTop, kChartWidth, chart_.height, chart_.description, PaintAxes(), dots,
        lines, labels);
  }

 private:
  double X(double value) const { return kPlotWidth * x_.ShareOf(value); }
  double Y(double value) const { return height_ * (1 - y_.ShareOf(value)); }

  Html PaintAxes() const {
    Html axes;
    for (const double tick : x_.Ticks()) {
      axes += Markup(
          "<path class='grid' d='M{0:.1f} 0V{1}'/>"
          "<text x='{0:.1f}' y='{2}' text-anchor='middle'>{3}</text>\n",
          X(tick), height_, height_ + 17, TickLabel(chart_.x, tick));
    }
    for (const double tick : y_.Ticks()) {
      axes += Markup(
          "<path class='grid' d='M0 {0:.1f}H{1}'/>"
          "<text x='-6' y='{0:.1f}' dy='4' text-anchor='end'>{2}</text>\n",
          Y(tick), kPlotWidth, TickLabel(chart_.y, tick));
    }
    return axes += Markup(
               "<rect class='frame' width='{}' height='{}'/>"
               "<text class='axis' x='{}' y='{}'>{}</text>"
               "<text class='axis' transform='translate({} {}) rotate(-90)'>{}</text>\n",
               kPlotWidth, height_, kPlotWidth / 2, height_ + 39, chart_.x.title, 12 - kPlotLeft,
               height_ / 2, chart_.y.title);
  }

  void PaintGuide(const ChartGuide& guide, Html* lines, Html* labels) const {
    double from = std::max(guide.from_x, x_.low()), to = std::min(guide.to_x, x_.high());
    if (guide.rises) {
      from = std::max(from, y_.low() / guide.level);
      to = std::min(to, y_.high() / guide.level);
    }
    if (!(from < to)) return;
    const double x1 = X(from), y1 = Y(guide.level * (guide.rises ? from : 1));
    const double x2 = X(to), y2 = Y(guide.level * (guide.rises ? to : 1));
    const std::string series = SeriesClasses(guide.series, ChartDot::Kind::kLarge);
    *lines += Markup("<path class='guide {}{}' d='M{:.1f} {:.1f}L{:.1f} {:.1f}'/>\n", series,
                     guide.is_dashed ? " dashed" : "", x1, y1, x2, y2);
    if (guide.label.empty()) return;
    *labels += Markup(
        "<text class='label {}' transform='translate({:.1f} {:.1f}) rotate({:.1f})' y='-6' "
        "text-anchor='{}'>{}</text>\n",
        series, guide.rises ? (x1 + x2) / 2 : x2 - 5, (y1 + y2) / 2,
        std::atan2(y2 - y1, x2 - x1) * 180 / std::numbers::pi, guide.rises ? "middle" : "end",
        guide.label);
  }

  const Chart& chart_;
  const int height_;
  LogScale x_, y_;
};

}  // namespace

Html DrawChart(const Chart& chart) { return ChartPainter(chart).Paint(); }

Html Swatch(size_t series, ChartDot::Kind kind) {
  return Markup("<i class='swatch {}'></i>", SeriesClasses(series, kind));
}

std::string FormatDuration(double time_ns) {
  std::string text = FormatTime(time_ns);
  return text.ends_with("us") ? text.replace(text.size() - 2, 1, "µ") : text;
}

std::string FormatQuantity(double value, std::string_view unit) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < std::size(kPrefixes); ++prefix) value /= 1000;
  return fmt::format("{:.3g}{}{}{}", value, unit.empty() ? "" : " ", kPrefixes[prefix], unit);
}

}  // namespace planreg::regtool
