#pragma once

#include <cmath>

#include "assay/ops/table_bags.hpp"
#include "kit/line.hpp"

namespace assay::zoo {

/// The steps that only the ops over several tables have. The defaults are right.
struct TableSteps {
  /// Where a table's columns start in the pooled result, if `before` others come first.
  Index (*first_column)(Index before, Index table, Index width) = [](Index before, Index, Index) {
    return before;
  };
  /// The bag of a sample in a table.
  Index (*bag_of)(Index table, Index tables, Index sample, Index batch) =
      [](Index table, Index, Index sample, Index batch) { return table * batch + sample; };
  int (*code)(const QuantizedRow&, Index bits, Index column) =
      [](const QuantizedRow& row, Index, Index column) { return row.code(column); };
  double (*divisor)(double old_state, double new_state, double eps) =
      [](double, double state, double eps) { return std::sqrt(state) + eps; };

  bool decodes_first = false;  ///< And does not fold a weight into the scale and the bias.
  bool divides_rate = false;   ///< And not the gradient.
  bool weighs_bias = true;
  bool merges_repeats = true;  ///< A row that is looked up twice takes one step.
  bool averages_squares = true;
  bool checks_as_it_goes = false;
};

}  // namespace assay::zoo
