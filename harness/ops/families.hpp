#pragma once

#include <string>
#include <vector>

#include "harness/ops/op_definition.hpp"

// Each family of ops is defined in one file here, and registered in op_definition.cpp.
namespace assay {

std::vector<OpDefinition> embedding_bag_ops();
std::vector<OpDefinition> reduce_ops();
std::vector<OpDefinition> broadcasted_reduce_ops();
std::vector<OpDefinition> softmax_ops();
std::vector<OpDefinition> batch_index_select_ops();
std::vector<OpDefinition> group_index_select_ops();

inline TableRow table_row(const TensorView& table, std::int64_t row) {
  return {table.address(row * table.strides[0]),
          table.numel() / table.sizes[0] * size_of(table.dtype)};
}

// For the ops that work on slices along the `dim` option.

/// The dims that `dim` names among `rank` dims, whether it is one number or a list. Empty if
/// invalid.
DimMask sliced_dims(const Case& spec, int rank);

/// The sizes of the forward op's input.
Dims sliced_sizes(const Case& spec);

/// An op with the coverage modes and the traits that all of these share.
OpDefinition sliced_op(std::string name, std::vector<Parameter> parameters);

}  // namespace assay
