#pragma once

#include <vector>

#include "harness/draw/extents.hpp"

namespace assay::ops::index_select {

struct TableShape {
  std::int64_t rows, columns, indices;
};

/// The tables of a batch or a group. With `same_count`, all have the same number of indices.
std::vector<TableShape> draw_tables(Draw& draw, Scale scale, bool same_count);

}  // namespace assay::ops::index_select
