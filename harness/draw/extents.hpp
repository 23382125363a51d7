#pragma once

#include <cstdint>

#include "assay/dims.hpp"
#include "harness/draw/case_request.hpp"
#include "harness/draw/draw.hpp"

namespace assay {

/// The fewest elements of a Huge operand: far enough past 2^31 that whole rows lie beyond it.
inline constexpr std::int64_t kHugeElements = (std::int64_t{1} << 31) + (1 << 22);

/// One extent from 1 to `limit`: mostly tiny, or any width, or next to a power of two.
std::int64_t draw_extent(Draw& draw, std::int64_t limit);

/// `count` extents whose product fits the scale. Now and then one is zero.
Dims draw_extents(Draw& draw, Scale scale, int count);

/// From 0 to 8, mostly low.
int draw_rank(Draw& draw, Scale scale);

/// Rows and columns of a Tall matrix.
Dims draw_tall_matrix(Draw& draw);

/// Rows and columns of a Huge matrix.
Dims draw_huge_matrix(Draw& draw);

}  // namespace assay
