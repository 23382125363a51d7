#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "vmap.hpp"

namespace assay::torch_ops {

/// The rank that `dim` refers to: that of the forward op's input.
inline std::int64_t input_rank(const Batch& batch) {
  if (const auto sizes = batch.position_of("input_sizes")) return std::ssize(batch[*sizes].list());
  std::int64_t rank = 0;
  for_each_tensor(batch.values(),
                  [&](const at::Tensor& tensor) { rank = std::max(rank, tensor.dim()); });
  return rank;
}

/// `dim`, which is a number or a list, once a dim has been put in front.
inline c10::IValue shifted(Argument dim, int rank) {
  if (dim.value().isInt()) return wrap_dim(dim.integer(), rank) + 1;
  const DimMask mask = dim_mask(dim.dims(), rank);
  std::vector<std::int64_t> dims;
  for (int d = 0; d < std::max(rank, 1); ++d) {
    if (rank == 0 || contains(mask, d)) dims.push_back(d + 1);
  }
  return dims;
}

/// The vmap rule of every dense op, forward and backward: one call, with the batch as dim 0.
inline Stack shift_dims(const Batch& batch) {
  const std::int64_t rank = input_rank(batch);
  if (rank >= kMaxRank) return loop_and_stack(batch);
  // A 0-D sample becomes one of size 1, so that there is a dim to reduce beside the batch.
  const bool scalar = rank == 0;
  Stack arguments = map_tensors(batch.values(), [&](const at::Tensor& tensor) {
    return scalar ? batch.samples_of(tensor).unsqueeze(1) : batch.samples_of(tensor);
  });
  const std::size_t dim = *batch.position_of("dim");
  arguments[dim] = shifted(batch[dim], static_cast<int>(rank));
  if (const auto keepdim = batch.position_of("keepdim"); keepdim && scalar) {
    arguments[*keepdim] = true;
  }
  if (const auto position = batch.position_of("input_sizes")) {
    std::vector<c10::SymInt> sizes = arguments[*position].toSymIntVector();
    sizes.insert(sizes.begin(), batch.size());
    if (scalar) sizes.emplace_back(1);
    arguments[*position] = sizes;
  }
  const at::Tensor result = batch.call(std::move(arguments))[0].toTensor();
  return {batch.batched(scalar ? result.squeeze(1) : result)};
}

}  // namespace assay::torch_ops
