#pragma once

#include "harness/case/case.hpp"
#include "harness/draw/draw.hpp"

namespace assay {

/// How the op uses an operand's values, which decides the patterns that best expose faults.
enum class Role {
  Terms,    ///< Summed, compared or copied.
  Logits,   ///< Exponentiated.
  Factors,  ///< Multiplied together, so most must stay near 1 for a useful bound.
  Scales,   ///< Multiplied with another operand, whose pattern they should not hide.
};

/// Where the slices of an operand lie in row-major order, so that patterns can aim at their ends.
struct SliceGeometry {
  std::int64_t length = 1;
  std::int64_t inner = 1;  ///< Elements between neighbours in a slice.
};

SliceGeometry geometry_along(const Dims& sizes, int dim);

Values draw_values(Draw& draw, const TensorType& type, Role role, SliceGeometry geometry = {});

/// Small whole numbers, whose sums are exact in any order.
Values draw_whole_numbers(Draw& draw);

/// Row numbers, for an operand whose op gives their ranges.
Values draw_indices(Draw& draw);

/// Quick to fill, and with a prime period, so that an offset that wraps lands on other values.
Values draw_huge_values(Draw& draw, DType dtype);

/// Indices into a Huge table: its last rows, whose offsets are the largest.
Values draw_huge_indices(Draw& draw);

/// Fills only the rows that those indices name, and `after` elements behind the table.
Values draw_huge_table_values(Draw& draw, DType dtype, std::int64_t width, std::int64_t after = 0);

}  // namespace assay
