#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "harness/bounds/term_sum.hpp"

namespace assay {

/// Row `source` of a gradient goes to row `target` of a table.
struct RowTerm {
  std::int64_t target;
  std::int64_t source;
};

/// Sets the bounds of the rows of a row-major table that receive terms. `add_row(source, sums)`
/// adds one term to each column's sum, and `finish(sum)` gives a column's error.
template <class AddRow, class Finish>
void bound_scatter(std::vector<RowTerm> terms, std::int64_t columns, std::span<Bound> table,
                   AddRow add_row, Finish finish) {
  std::ranges::sort(terms, {}, &RowTerm::target);
  std::vector<TermSum> sums(columns);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    add_row(terms[i].source, std::span(sums));
    if (i + 1 < terms.size() && terms[i + 1].target == terms[i].target) continue;
    for (std::int64_t c = 0; c < columns; ++c) {
      table[terms[i].target * columns + c].error = finish(sums[c]);
      sums[c] = {};
    }
  }
}

}  // namespace assay
