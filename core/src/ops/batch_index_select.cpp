#include "assay/ops/batch_index_select.hpp"

#include "checks.hpp"

namespace assay {
namespace {

using namespace checks;

struct Totals {
  std::int64_t input = 0;
  std::int64_t output = 0;
};

void check_counts(Name name, std::span<const std::int64_t> counts, std::size_t tables) {
  if (counts.size() != tables) {
    reject(name, " has {} entries, but input_num_indices has {}", counts.size(), tables);
  }
  for (std::size_t t = 0; t < tables; ++t) {
    if (counts[t] < 0) reject(name, "[{}] = {} is negative", t, counts[t]);
  }
}

void add_product(Name name, std::int64_t& total, std::int64_t a, std::int64_t b) {
  std::int64_t term = 0;
  if (__builtin_mul_overflow(a, b, &term) || __builtin_add_overflow(total, term, &total)) {
    reject(name, " describes more elements than 64 bits can count");
  }
}

Totals check_tables(const TableBatch& batch) {
  check_index("indices", batch.indices);
  check_rank("indices", batch.indices, 1);
  const std::size_t tables = batch.input_num_indices.size();
  check_counts("input_num_indices", batch.input_num_indices, tables);
  check_counts("input_rows", batch.input_rows, tables);
  check_counts("input_columns", batch.input_columns, tables);

  Totals totals;
  std::int64_t all_indices = 0;
  std::int64_t all_columns = 0;
  for (std::size_t t = 0; t < tables; ++t) {
    const std::int64_t count = batch.input_num_indices[t];
    if (batch.permute_output_dim_0_1 && count != batch.input_num_indices[0]) {
      reject("input_num_indices", "[{}] = {}, but permute_output_dim_0_1 needs all to equal {}", t,
             count, batch.input_num_indices[0]);
    }
    add_product("input_columns", all_columns, batch.input_columns[t], 1);
    add_product("input_num_indices", all_indices, count, 1);
    add_product("input_num_indices", totals.output, count, batch.input_columns[t]);
    add_product("input_rows", totals.input, batch.input_rows[t], batch.input_columns[t]);
  }
  if (batch.indices.sizes[0] != all_indices) {
    reject("indices", " has {} elements, but input_num_indices adds up to {}",
           batch.indices.sizes[0], all_indices);
  }
  return totals;
}

void check_table_values(const TableBatch& batch) {
  for_each_table(batch, [&](const TableSpan& table) {
    check_row_numbers("indices", batch.indices, table.index_start,
                      table.index_start + table.num_indices, table.rows);
  });
}

}  // namespace

std::array<TensorType, 1> output_types(const BatchIndexSelect& op) {
  const Totals totals = check_tables(op.tables);
  check_type("inputs", op.inputs, {op.inputs.dtype, {totals.input}});
  return {{{op.inputs.dtype, {totals.output}}}};
}

std::array<TensorType, 1> output_types(const BatchIndexSelectBackward& op) {
  const Totals totals = check_tables(op.tables);
  check_float("grad", op.grad);
  check_type("grad", op.grad, {op.grad.dtype, {totals.output}});
  return {{{op.grad.dtype, {totals.input}}}};
}

void validate(const BatchIndexSelect& op) { check_output("out", op.out, output_types(op)[0]); }

void validate(const BatchIndexSelectBackward& op) {
  check_output("grad_inputs", op.grad_inputs, output_types(op)[0]);
}

void validate_values(const BatchIndexSelect& op) { check_table_values(op.tables); }
void validate_values(const BatchIndexSelectBackward& op) { check_table_values(op.tables); }

}  // namespace assay
