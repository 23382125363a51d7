#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "assay/view.hpp"

namespace assay {

/// Row-major tables that lie end to end, and the rows to take from each. Any count may be zero.
struct TableBatch {
  /// One run of row numbers per table, each local to its table. 1-D, i32 or i64.
  TensorView indices;
  std::span<const std::int64_t> input_num_indices;
  std::span<const std::int64_t> input_rows;
  std::span<const std::int64_t> input_columns;
  /// False: each table's gathered rows, end to end. True: row i of every table, side by side, for
  /// each i in turn, which needs the same number of indices for all tables.
  bool permute_output_dim_0_1 = false;
};

/// Where one table's data lies. Its gathered row i starts at `output_start + i * output_pitch`.
struct TableSpan {
  std::int64_t num_indices, rows, columns;
  std::int64_t index_start, input_start, output_start, output_pitch;
};

/// Calls `visit(const TableSpan&)` for each table of a validated batch, in order.
template <class Visit>
void for_each_table(const TableBatch& batch, Visit visit) {
  const bool permuted = batch.permute_output_dim_0_1;
  std::int64_t total_columns = 0;
  for (const std::int64_t columns : batch.input_columns) total_columns += columns;

  TableSpan table{};
  for (std::size_t t = 0; t < batch.input_rows.size(); ++t) {
    table.num_indices = batch.input_num_indices[t];
    table.rows = batch.input_rows[t];
    table.columns = batch.input_columns[t];
    table.output_pitch = permuted ? total_columns : table.columns;
    visit(static_cast<const TableSpan&>(table));
    table.index_start += table.num_indices;
    table.input_start += table.rows * table.columns;
    table.output_start += (permuted ? 1 : table.num_indices) * table.columns;
  }
}

struct BatchIndexSelect {
  TensorView inputs;  ///< 1-D, any dtype.
  TableBatch tables;

  OutputView out;  ///< 1-D in both layouts.
};

struct BatchIndexSelectBackward {
  TensorView grad;  ///< Shaped like the forward output.
  TableBatch tables;

  OutputView grad_inputs;  ///< Shaped like the forward input, all of it written.
};

std::array<TensorType, 1> output_types(const BatchIndexSelect& op);
std::array<TensorType, 1> output_types(const BatchIndexSelectBackward& op);

void validate(const BatchIndexSelect& op);
void validate(const BatchIndexSelectBackward& op);

void validate_values(const BatchIndexSelect& op);
void validate_values(const BatchIndexSelectBackward& op);

}  // namespace assay
