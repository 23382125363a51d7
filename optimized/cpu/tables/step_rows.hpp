#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "assay/ops/table_bags.hpp"
#include "indexed/operands.hpp"

namespace assay::cpu {

/// What a row's gradient does to that row of a table.
struct StepRule {
  OutputMatrix table;
  OutputMatrix state;                  ///< One column if it is row-wise.
  std::optional<Optimizer> optimizer;  ///< Without one, the row becomes the gradient.
  double lr, eps;
};

struct RowStep {
  std::int64_t row;
  std::uintptr_t gradient;  ///< Its address. It is contiguous, and of the table's wide dtype.
  double factor;            ///< What the gradient is still to be multiplied by.
};

/// No two steps have the same row, and the table has at least one column.
void step_rows(const StepRule& rule, std::span<const RowStep> steps);

}  // namespace assay::cpu
