#pragma once

#include <string>
#include <vector>

#include "reports/document.hpp"
#include "reports/html/element.hpp"

namespace assay::reports::html {

/// Draws the charts of one page, on which a kernel keeps its colour.
class ChartPainter {
 public:
  void draw(Element parent, const BarChart& chart);
  void draw(Element parent, const HeatMap& map);
  void draw(Element parent, const TrendCharts& trends);

 private:
  std::string colour_class(const std::string& series);

  std::vector<std::string> series_;
};

}  // namespace assay::reports::html
