#include "reports/html/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports::html {
namespace {

std::string percent(double share) { return fmt::format("{:.1f}%", share * 100); }

/// Maps a bar chart's values to shares of its width. Both kinds of scale always include 1.
class Scale {
 public:
  explicit Scale(const BarChart& chart) : logarithmic_(chart.logarithmic) {
    high_ = logarithmic_ ? 2 : 1;
    low_ = logarithmic_ ? 1 : 0;
    for (const Bar& bar : chart.bars) {
      if (!std::isnormal(bar.value)) continue;
      // One outlier must not shrink all other bars. Its caption still gives the true number.
      high_ = std::max(high_, std::min(bar.value, logarithmic_ ? 1024.0 : 2.0));
      if (logarithmic_) low_ = std::min(low_, std::max(bar.value, 1 / 64.0));
    }
  }

  double position(double value) const {
    const double share =
        logarithmic_ ? std::log(value / low_) / std::log(high_ / low_) : value / high_;
    return std::isnan(share) ? 0 : std::clamp(share, 0.0, 1.0);
  }

  double origin() const { return position(logarithmic_ ? 1 : 0); }

  std::vector<double> ticks() const {
    constexpr int kMostSteps = 4;
    const double octaves = std::ceil(std::log2(high_ / std::max(low_, 1e-9)) / kMostSteps);
    std::vector<double> ticks;
    for (int step = -kMostSteps; step <= kMostSteps; ++step) {
      const double tick = logarithmic_ ? std::exp2(step * octaves) : step * 0.5;
      if (tick >= low_ && tick <= high_) ticks.push_back(tick);
    }
    return ticks;
  }

 private:
  bool logarithmic_;
  double low_;
  double high_;
};

void add_line(Element svg, std::string_view classes, double from, double to, std::string_view y1,
              std::string_view y2) {
  svg.add("line", classes)
      .set("x1", percent(from))
      .set("x2", percent(to))
      .set("y1", y1)
      .set("y2", y2);
}

void draw_bar(Element svg, const Scale& scale, const Bar& bar, int top, const std::string& colour) {
  constexpr int kThickness = 11;
  const double end = scale.position(bar.value);
  double right = std::max(end, scale.origin());
  const double left = std::min(end, scale.origin());
  svg.add("rect", colour)
      .set("x", percent(left))
      .set("width", percent(right - left))
      .set("y", std::to_string(top))
      .set("height", std::to_string(kThickness))
      .set("rx", "2")
      .add("title")
      .text(bar.series + ": " + bar.caption);
  const std::string middle = fmt::format("{}", top + kThickness / 2.0);
  if (const auto& interval = bar.interval) {
    const double high = scale.position(interval->high);
    add_line(svg, "interval", scale.position(interval->low), high, middle, middle);
    right = std::max(right, high);
  }
  svg.add("text", "value")
      .set("x", percent(right))
      .set("dx", "5")
      .set("y", middle)
      .text(bar.caption);
}

/// Formats a count in few enough characters for a heat map's cell.
std::string brief_count(std::int64_t count) {
  if (count == 0) return "·";
  if (count < 1000) return std::to_string(count);
  const bool millions = count >= 999'500;
  const double scaled = static_cast<double>(count) / (millions ? 1e6 : 1e3);
  return fmt::format("{:.{}f}{}", scaled, scaled < 9.95 ? 1 : 0, millions ? 'M' : 'k');
}

void draw_trend(Element parent, const TrendChart& chart) {
  Element figure = parent.add("figure", "trend");
  Element caption = figure.add("figcaption");
  caption.add("span").text(chart.title);
  caption.add("b").text(chart.latest);
  figure.add("div", "muted").text(chart.subtitle);

  // At least 40% from bottom to top, so that noise looks like noise.
  const auto [lowest, highest] = std::ranges::minmax(chart.points, {}, &TrendChart::Point::value);
  const double middle = std::sqrt(lowest.value * highest.value);
  const double span = std::max(std::log(highest.value / lowest.value), std::log(1.4));
  const auto height_of = [&](double value) { return 0.5 - std::log(value / middle) / span; };

  Element svg = figure.add("svg").set("role", "img").set("aria-label", chart.title);
  std::string path;
  for (const TrendChart::Point& point : chart.points) {
    path += fmt::format("{:.1f},{:.0f} ", point.position * 100, height_of(point.value) * 100);
  }
  Element stretched =
      svg.add("svg").set("viewBox", "0 0 100 100").set("preserveAspectRatio", "none");
  stretched.add("polyline").set("points", path);
  for (const TrendChart::Point& point : chart.points) {
    if (point.tone == Tone::Plain && &point != &chart.points.back()) continue;
    svg.add("circle", class_of(point.tone))
        .set("cx", percent(point.position))
        .set("cy", percent(height_of(point.value)))
        .set("r", point.tone == Tone::Plain ? "2.5" : "4");
  }
  Element dates = figure.add("div", "dates muted");
  dates.add("span").text(chart.first_date);
  dates.add("span").text(chart.last_date);
  for (const Text& remark : chart.remarks)
    figure.add("div", class_of(remark.tone)).text(remark.text);
}

}  // namespace

std::string ChartPainter::colour_class(const std::string& series) {
  constexpr int kColours = 6;  // As in style.css.
  if (is_speedup_reference(series)) return "yardstick";
  add_if_absent(series_, series);
  return fmt::format("series{}", (std::ranges::find(series_, series) - series_.begin()) % kColours);
}

void ChartPainter::draw(Element parent, const BarChart& chart) {
  constexpr int kPitch = 13;
  constexpr int kMargin = 4;
  Element figure = parent.add("figure", "bars");
  figure.add("figcaption").text(chart.title);
  Element legend = figure.add("div", "legend");
  for (const std::string& series : distinct(chart.bars, &Bar::series)) {
    legend.add("span", colour_class(series)).text(series);
  }

  const Scale scale(chart);
  Element plot = figure.add("div", "plot");
  plot.add("span");
  Element axis = plot.add("svg", "axis").set("height", "18");
  for (const double tick : scale.ticks()) {
    axis.add("text")
        .set("x", percent(scale.position(tick)))
        .set("y", "8")
        .text(chart.tick_text(tick));
  }
  for (const auto& [label, bars] : group_by(chart.bars, &Bar::label)) {
    plot.add("span").text(label);
    Element svg = plot.add("svg").set(
        "style", fmt::format("min-height:{}px", kPitch * std::ssize(bars) + 2 * kMargin));
    for (const double tick : scale.ticks()) {
      const double x = scale.position(tick);
      add_line(svg, tick == 1 ? "unity" : "grid", x, x, "0", "100%");
    }
    Element centred = svg.add("svg").set("y", "50%");
    int top = -kPitch * static_cast<int>(bars.size()) / 2 + 1;
    for (const Bar& bar : bars) {
      draw_bar(centred, scale, bar, top, colour_class(bar.series));
      top += kPitch;
    }
  }
}

void ChartPainter::draw(Element parent, const HeatMap& map) {
  Element figure = parent.add("figure", "heat");
  figure.add("figcaption").text(map.title);
  Element table = figure.add("div", "scroll").add("table");
  Element head = table.add("thead");
  Element bands = head.add("tr", "bands");
  Element columns = head.add("tr");
  bands.add("td");
  columns.add("td");
  for (const HeatMap::Band& band : map.bands) {
    bands.add("th").set("colspan", std::to_string(band.columns.size())).text(band.title);
    for (const std::string& column : band.columns) columns.add("th").add("span").text(column);
  }

  std::int64_t largest = 1;
  for (const HeatMap::Row& row : map.rows)
    largest = std::max(largest, std::ranges::max(row.counts));
  Element body = table.add("tbody");
  for (const HeatMap::Row& row : map.rows) {
    Element line = body.add("tr");
    line.add("th").add("code").text(row.label);
    for (const std::int64_t count : row.counts) {
      const double heat = std::sqrt(static_cast<double>(count) / static_cast<double>(largest));
      line.add("td", count == 0 ? "gap" : "cell")
          .set("style", fmt::format("--heat:{:.2f}", heat))
          .set("title", counted(count, "case"))
          .text(brief_count(count));
    }
  }
}

void ChartPainter::draw(Element parent, const TrendCharts& trends) {
  if (!trends.folded) parent.add("h3").text(trends.title);
  Element grid = (trends.folded ? parent.add_folded(trends.title) : parent).add("div", "trends");
  for (const TrendChart& chart : trends.charts) draw_trend(grid, chart);
}

}  // namespace assay::reports::html
