#pragma once

#include <cstdint>

#include "tables/sorted_lookups.hpp"
#include "tables/step_rows.hpp"

namespace assay::cpu {

/// Sums the gradient of each row whose first entry is among the sorted entries [begin, end), and
/// takes its step. `grad` has the table's columns, and at least one.
void step_sorted_rows(const StepRule& rule, const Matrix& grad, const SortedLookups::Keys& keys,
                      std::int64_t begin, std::int64_t end);

}  // namespace assay::cpu
