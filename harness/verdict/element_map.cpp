#include "harness/verdict/element_map.hpp"

#include <algorithm>

namespace assay {
namespace {

constexpr std::int64_t kMostMarksAcross = 72;
constexpr std::int64_t kMostMarksDown = 20;

std::int64_t marks_for(std::int64_t extent, std::int64_t step) {
  return (extent + step - 1) / step;
}

/// A power of two, so that the edge of a tile or a vector falls between two marks.
std::int64_t step_for(std::int64_t extent, std::int64_t most_marks) {
  std::int64_t step = 1;
  while (marks_for(extent, step) > most_marks) step *= 2;
  return step;
}

std::int64_t last_long_extent(const Dims& sizes) {
  std::int64_t extent = 1;
  for (const std::int64_t size : sizes) extent = size > 1 ? size : extent;
  return extent;
}

}  // namespace

ElementMapBuilder::ElementMapBuilder(const Dims& sizes)
    : columns_(last_long_extent(sizes)),
      rows_(product(sizes) / columns_),
      row_step_(step_for(rows_, kMostMarksDown)),
      column_step_(step_for(columns_, kMostMarksAcross)),
      width_(marks_for(columns_, column_step_)),
      counts_(marks_for(rows_, row_step_) * width_) {}

ElementMap ElementMapBuilder::finish(std::string label) const {
  ElementMap map{std::move(label), row_step_, column_step_};
  auto count = counts_.begin();
  for (std::int64_t row = 0; row < rows_; row += row_step_) {
    std::string& line = map.marks.emplace_back();
    for (std::int64_t column = 0; column < columns_; column += column_step_, ++count) {
      const std::int64_t all =
          std::min(row_step_, rows_ - row) * std::min(column_step_, columns_ - column);
      line += *count == 0 ? '.' : *count == all ? '#' : '+';
    }
  }
  return map;
}

}  // namespace assay
