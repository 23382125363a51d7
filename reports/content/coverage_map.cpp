#include <algorithm>
#include <array>

#include "reports/content/sections.hpp"
#include "reports/grouping.hpp"
#include "reports/text/phrases.hpp"

namespace assay::reports {
namespace {

struct Feature {
  std::string title;
  std::string CoverageCell::* member;
  std::vector<std::string> usual_values;  ///< Shown even where no case had them: that is a gap.
};

std::int64_t cases_with(const std::vector<CoverageCell>& cells, std::string CoverageCell::* member,
                        const std::string& value) {
  std::int64_t cases = 0;
  for (const CoverageCell& cell : cells) cases += cell.*member == value ? cell.cases : 0;
  return cases;
}

std::string modes_text(const std::vector<CoverageCell>& cells) {
  std::vector<std::string> modes;
  for (const std::string& mode : distinct(cells, &CoverageCell::mode)) {
    if (mode.empty()) continue;
    modes.push_back(mode + " " + count_text(cases_with(cells, &CoverageCell::mode, mode)));
  }
  return joined(modes, " · ");
}

}  // namespace

HeatMap coverage_map(const std::vector<CoverageCell>& coverage) {
  const std::array<Feature, 4> features{{
      {"dtype", &CoverageCell::dtype, {"f16", "bf16", "f32", "f64"}},
      {"layout", &CoverageCell::layout, {"contiguous", "permuted", "gapped", "broadcast"}},
      {"alignment", &CoverageCell::alignment, {"aligned", "misaligned"}},
      {"size", &CoverageCell::size, {"empty", "small", "medium", "large"}},
  }};
  HeatMap map{.title = "Cases by feature"};
  for (const Feature& feature : features) {
    std::vector<std::string> values = feature.usual_values;
    for (const CoverageCell& cell : coverage) add_if_absent(values, cell.*feature.member);
    map.bands.push_back({feature.title, values});
  }
  for (const auto& [op, cells] : group_by(coverage, &CoverageCell::op)) {
    HeatMap::Row row{.label = op};
    for (std::size_t band = 0; band < features.size(); ++band) {
      for (const std::string& value : map.bands[band].columns) {
        row.counts.push_back(cases_with(cells, features.at(band).member, value));
      }
    }
    map.rows.push_back(row);
  }
  return map;
}

Table mode_table(const std::vector<CoverageCell>& coverage) {
  Table table{"Cases by mode", {{"op"}, {"modes"}}};
  for (const auto& [op, cells] : group_by(coverage, &CoverageCell::op)) {
    table.rows.push_back({code(op), {modes_text(cells)}});
  }
  return table;
}

}  // namespace assay::reports
