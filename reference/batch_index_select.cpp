#include "assay/reference.hpp"
#include "scatter.hpp"

namespace assay::reference {

void run(const BatchIndexSelect& op) {
  validate(op);
  validate_values(op);
  for_each_table(op.tables, [&](const TableSpan& table) {
    for (std::int64_t i = 0; i < table.num_indices; ++i) {
      const std::int64_t row = integer_at(op.tables.indices, table.index_start + i);
      for (std::int64_t c = 0; c < table.columns; ++c) {
        copy_element(op.inputs, table.input_start + row * table.columns + c, op.out,
                     table.output_start + i * table.output_pitch + c);
      }
    }
  });
}

void run(const BatchIndexSelectBackward& op) {
  validate(op);
  validate_values(op);
  for_each_table(op.tables, [&](const TableSpan& table) {
    RowSums sums(table.columns);
    for (std::int64_t i = 0; i < table.num_indices; ++i) {
      std::vector<Sum>& row = sums[integer_at(op.tables.indices, table.index_start + i)];
      for (std::int64_t c = 0; c < table.columns; ++c) {
        row[c] += get(op.grad, table.output_start + i * table.output_pitch + c);
      }
    }
    sums.write(op.grad_inputs, table.rows, table.input_start);
  });
}

}  // namespace assay::reference
