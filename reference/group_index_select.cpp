#include "assay/reference.hpp"
#include "scatter.hpp"

namespace assay::reference {

void run(const GroupIndexSelect& op) {
  validate(op);
  validate_values(op);
  for (std::size_t k = 0; k < op.input_group.size(); ++k) {
    for (std::int64_t i = 0; i < op.indices_group[k].sizes[0]; ++i) {
      const TensorView from = row_at(op.input_group[k], integer_at(op.indices_group[k], i));
      const OutputView to = row_at(op.out[k], i);
      for (std::int64_t c = 0; c < from.numel(); ++c) copy_element(from, c, to, c);
    }
  }
}

void run(const GroupIndexSelectBackward& op) {
  validate(op);
  validate_values(op);
  for (std::size_t k = 0; k < op.grad_group.size(); ++k) {
    const std::int64_t columns = slice_count(op.grad_group[k].sizes, DimMask{1});
    RowSums sums(columns);
    for (std::int64_t i = 0; i < op.indices_group[k].sizes[0]; ++i) {
      const TensorView grad = row_at(op.grad_group[k], i);
      std::vector<Sum>& row = sums[integer_at(op.indices_group[k], i)];
      for (std::int64_t c = 0; c < columns; ++c) row[c] += get(grad, c);
    }
    sums.write(op.grad_input_group[k], op.input_rows[k]);
  }
}

}  // namespace assay::reference
