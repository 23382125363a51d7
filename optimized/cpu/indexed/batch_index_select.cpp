#include <array>

#include "assay/ops/batch_index_select.hpp"
#include "indexed/bad_value.hpp"
#include "indexed/lists.hpp"
#include "indexed/selection.hpp"

namespace assay::cpu {
namespace {

/// A run of stores this long is as fast as a longer one, which would need more tables in the cache.
constexpr std::int64_t kRunBytes = 16 << 10;

/// The most tables whose rows are copied side by side. A block then takes at least a cache line of
/// indices from each.
constexpr std::int64_t kTablesPerBlock = kBlockEntries / 8;

template <class Void>
BasicMatrix<Void> matrix_in(const BasicView<Void>& flat, std::int64_t start, std::int64_t rows,
                            std::int64_t columns, std::int64_t pitch) {
  const std::int64_t stride = flat.strides[0];
  Void* data = rows == 0 || columns == 0 ? flat.data : flat.address(start * stride);
  return {data, flat.dtype, rows, columns, pitch * stride, stride};
}

template <class Void>
BasicMatrix<Void> whole_table(const BasicView<Void>& flat, const TableSpan& table) {
  return matrix_in(flat, table.input_start, table.rows, table.columns, table.columns);
}

template <class Void>
BasicMatrix<Void> selected_rows(const BasicView<Void>& flat, const TableSpan& table) {
  return matrix_in(flat, table.output_start, table.num_indices, table.columns, table.output_pitch);
}

List indices_of(const TableBatch& batch, const TableSpan& table) {
  List indices = list_of(batch.indices);
  if (table.num_indices > 0) indices.data = indices.at(table.index_start);
  return indices;
}

struct Tables : ScratchArray<TableSpan> {
  explicit Tables(const TableBatch& batch) : ScratchArray(std::ssize(batch.input_rows)) {
    for_each_table(batch, [&, t = 0L](const TableSpan& table) mutable { (*this)[t++] = table; });
  }
};

/// Writes the output rows [begin, end) of some neighbouring tables in the order of the output, so
/// that stores run on from one table's row to the next table's.
void gather_side_by_side(const BatchIndexSelect& op, std::span<const TableSpan> tables,
                         std::int64_t begin, std::int64_t end) {
  const std::int64_t size = size_of(op.out.dtype);
  std::int64_t filled = 0;
  std::int64_t columns = 0;
  for (const TableSpan& table : tables) {
    filled += table.columns > 0 ? 1 : 0;
    columns += table.columns;
  }
  const std::int64_t pitch = tables[0].output_pitch;
  const std::int64_t rows_per_block = kBlockEntries / std::ssize(tables);

  std::array<std::int64_t, kBlockEntries> rows;
  std::array<Piece, kBlockEntries> pieces;
  for (std::int64_t first = begin; first < end; first += rows_per_block) {
    const std::int64_t count = std::min(rows_per_block, end - first);
    std::int64_t place = 0;
    for (const TableSpan& table : tables) {
      read_integers(indices_of(op.tables, table), first, first + count, table.rows, rows.data());
      if (table.columns == 0) continue;
      const void* data = op.inputs.address(table.input_start);
      const std::int64_t bytes = table.columns * size;
      for (std::int64_t i = 0; i < count; ++i) {
        pieces[i * filled + place] = {advance(data, rows[i] * bytes), bytes};
      }
      ++place;
    }
    if (filled == 0) continue;
    concatenate(std::span(pieces).first(count * filled),
                {op.out.address(tables[0].output_start + first * pitch), filled, columns * size,
                 pitch * size},
                is_worth_streaming(op.out));
  }
}

void gather_permuted(const BatchIndexSelect& op, std::span<const TableSpan> tables) {
  const std::int64_t count = std::ssize(tables);
  const std::int64_t height = tables[0].num_indices;
  const std::int64_t row_bytes = tables[0].output_pitch * size_of(op.out.dtype);
  const std::int64_t groups =
      std::clamp(row_bytes / kRunBytes, divide_up(count, kTablesPerBlock), count);
  const std::int64_t group = divide_up(count, groups);
  parallel_for(height, threads_for(cost_of_rows(height, row_bytes)),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t t = 0; t < count; t += group) {
                   gather_side_by_side(op, tables.subspan(t, std::min(group, count - t)), begin,
                                       end);
                 }
               });
}

void gather_tables(const BatchIndexSelect& op) {
  Tables tables(op.tables);
  const std::int64_t count = std::ssize(tables.span());
  if (op.tables.permute_output_dim_0_1 && count > 1 && op.inputs.strides[0] == 1 &&
      op.out.strides[0] == 1) {
    return gather_permuted(op, tables.span());
  }
  const std::int64_t size = size_of(op.out.dtype);
  share_tables(
      count,
      [&](std::int64_t t) { return cost_of_rows(tables[t].num_indices, tables[t].columns * size); },
      [&](std::int64_t t) {
        gather({whole_table(op.inputs, tables[t]), indices_of(op.tables, tables[t]),
                selected_rows(op.out, tables[t]), is_worth_streaming(op.out)});
      });
}

void scatter_tables(const BatchIndexSelectBackward& op) {
  Tables tables(op.tables);
  const std::int64_t size = size_of(op.grad.dtype);
  share_tables(
      std::ssize(tables.span()),
      [&](std::int64_t t) {
        return cost_of_rows(tables[t].num_indices, tables[t].columns * size) +
               tables[t].rows * tables[t].columns * size;
      },
      [&](std::int64_t t) {
        scatter({selected_rows(op.grad, tables[t]), indices_of(op.tables, tables[t]),
                 whole_table(op.grad_inputs, tables[t]), is_worth_streaming(op.grad_inputs)});
      });
}

}  // namespace

void run(const BatchIndexSelect& op) { run_checked(op, gather_tables); }
void run(const BatchIndexSelectBackward& op) { run_checked(op, scatter_tables); }

}  // namespace assay::cpu
