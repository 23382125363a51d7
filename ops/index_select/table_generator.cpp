#include "ops/index_select/table_generator.hpp"

#include <algorithm>

#include "harness/draw/model_sizes.hpp"

namespace assay::ops::index_select {
namespace {

TableShape draw_table(Draw& draw, Scale scale) {
  if (scale == Scale::Model) {
    const ModelLookups lookups = draw_model_lookups(draw);
    return {lookups.rows, lookups.width, lookups.batch};
  }
  const Dims extents = draw_extents(draw, scale, 2);
  const std::int64_t room = std::max<std::int64_t>(64 / std::max<std::int64_t>(extents[0], 1), 4);
  TableShape table{draw_extent(draw, std::max(room, extents[1])), extents[0], extents[1]};
  if (draw.percent(30)) std::swap(table.rows, table.indices);
  return table;
}

TableShape draw_tiny_table(Draw& draw, std::int64_t limit) {
  return {draw.between(1, 4), draw.percent(3) ? 0 : draw_extent(draw, limit), draw.between(0, 4)};
}

}  // namespace

std::vector<TableShape> draw_tables(Draw& draw, Scale scale, bool same_count) {
  if (scale == Scale::Tall) {
    const Dims table = draw_tall_matrix(draw);
    return {{table[0], table[1], 256}};
  }
  const bool is_small = scale == Scale::Small;
  // Kernels that pass their tables in a fixed-size argument block have to split long lists.
  const bool many = draw.percent(is_small ? 1 : 10);
  const std::int64_t count = many ? draw.between(9, is_small ? 40 : draw.one_of({70, 300, 1100}))
                                  : draw.weighted({is_small ? 2 : 0, 30, 36, 20, 8, 4});
  std::vector<TableShape> tables;
  for (std::int64_t t = 0; t < count; ++t) {
    // One table is drawn at the requested scale. Small tables around it make its offsets uneven.
    const bool scaled = !many && (t == 0 || (scale != Scale::Long && draw.percent(15)));
    tables.push_back(scaled ? draw_table(draw, scale) : draw_tiny_table(draw, many ? 5 : 20));
  }
  const bool same_columns = draw.percent(15) && count > 0 && tables[0].columns <= 4096;
  for (TableShape& table : tables) {
    if (same_count) table.indices = tables[0].indices;
    if (same_columns) table.columns = tables[0].columns;
    // Otherwise a shared long extent would multiply with a neighbour's own.
    if (same_count && !same_columns && &table != tables.data() && table.indices > 64) {
      table.columns = std::min<std::int64_t>(table.columns, 3);
    }
    if (table.indices > 0) table.rows = std::max<std::int64_t>(table.rows, 1);
  }
  draw.shuffle(tables);
  return tables;
}

}  // namespace assay::ops::index_select
