#pragma once

#include "operator.hpp"

namespace assay::torch_ops::batch_index_select {

/// Forward and backward take the same arguments: a flat tensor, then the tables.
template <class Op, OutputView Op::* kOutput>
void kernel(Call& call) {
  const auto [flat, indices, num_indices, rows, columns, permute] = call.first<6>();
  const std::array lists{num_indices.integers(), rows.integers(), columns.integers()};
  Op op{flat.view(), {indices.view(), lists[0], lists[1], lists[2], permute.flag()}};
  call.run(op, op.*kOutput);
}

/// The output has as many rows of each table as list argument `kRowCounts` says.
template <std::size_t kRowCounts>
void outputs(Call& call) {
  const at::DimVector rows = call[kRowCounts].integers();
  const at::DimVector columns = call[4].integers();
  // Unsigned, because the lists have not been checked yet.
  std::uint64_t total = 0;
  for (std::size_t t = 0; t < std::min(rows.size(), columns.size()); ++t) {
    total += static_cast<std::uint64_t>(rows[t]) * columns[t];
  }
  call.add_result(
      symbolic_tensor({static_cast<std::int64_t>(total)}, call[0].tensor().scalar_type()));
}

inline void record(const Arguments& arguments, Results results, GradNode& node) {
  node.use_backward_op(arguments[0], results, {});
  for (const c10::IValue& value : arguments.values().slice(1)) node.save(value);
}

inline constexpr auto kOperators = std::to_array<Operator>({
    {"batch_index_select_dim0(Tensor inputs, Tensor indices, int[] input_num_indices, "
     "int[] input_rows, int[] input_columns, bool permute_output_dim_0_1=False) -> Tensor",
     kernel<BatchIndexSelect, &BatchIndexSelect::out>, outputs<2>, loop_and_stack, record},
    {"batch_index_select_dim0_backward(Tensor grad, Tensor indices, int[] input_num_indices, "
     "int[] input_rows, int[] input_columns, bool permute_output_dim_0_1=False) -> Tensor",
     kernel<BatchIndexSelectBackward, &BatchIndexSelectBackward::grad_inputs>, outputs<3>},
});

}  // namespace assay::torch_ops::batch_index_select
