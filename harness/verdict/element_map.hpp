#pragma once

#include "assay/dims.hpp"
#include "reports/model/finding.hpp"

namespace assay {

/// Collects the wrong elements of one output into a picture that fits a terminal.
class ElementMapBuilder {
 public:
  explicit ElementMapBuilder(const Dims& sizes);

  /// `position` counts in row-major order.
  void add(std::int64_t position) {
    ++counts_[position / columns_ / row_step_ * width_ + position % columns_ / column_step_];
  }

  ElementMap finish(std::string label) const;

 private:
  std::int64_t columns_;
  std::int64_t rows_;
  std::int64_t row_step_;
  std::int64_t column_step_;
  std::int64_t width_;  ///< In marks.
  std::vector<std::int64_t> counts_;
};

}  // namespace assay
