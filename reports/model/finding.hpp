#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/model/failure_kind.hpp"

namespace assay {

/// The element that is furthest outside its bound. The numbers are text, because JSON has no NaN
/// and no infinity, and its readers round 64-bit integers.
struct WorstElement {
  std::string position;  ///< Such as "out[2,5]".
  std::string expected;
  std::string got;
  std::string bound;  ///< "exact" where nothing but the expected value passes.
};

/// A picture of which elements of one output are wrong. Its last dim runs across, and all the
/// others together run down.
struct ElementMap {
  std::string label;  ///< Such as "out[3,67]".
  /// The elements that one mark stands for, down and across.
  std::int64_t row_step = 1;
  std::int64_t column_step = 1;
  std::vector<std::string> marks;  ///< '#' if all of them are wrong, '+' if some are, and else '.'.
};

/// What was wrong with one run of one kernel.
struct Finding {
  FailureKind kind = FailureKind::Value;
  std::string message;  ///< May hold a kernel's own words, line breaks and any bytes.
  std::optional<WorstElement> worst;
  std::string where;  ///< Where the wrong elements lie, such as "3 of 40 elements, in out[0:4,9]".
  std::optional<ElementMap> map;
};

}  // namespace assay
