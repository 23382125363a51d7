// The CPU kernels from plain C++, with no LibTorch. Link to assay::cpu.

#include <cstdint>
#include <iostream>
#include <vector>

#include "assay/cpu.hpp"

namespace {

using assay::contiguous_view;
using assay::DType;

void print(const char* label, const std::vector<float>& values) {
  std::cout << label << ':';
  for (const float value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

/// A view may have any strides. This one reads the table transposed, without copying it.
std::vector<float> column_maxima(const assay::TensorView& table) {
  const assay::TensorView transposed{table.data,
                                     table.dtype,
                                     {table.sizes[1], table.sizes[0]},
                                     {table.strides[1], table.strides[0]}};
  std::vector<float> maxima(table.sizes[1]);
  assay::cpu::run(
      assay::Reduce{.reduction = assay::Reduction::Max,
                    .self = transposed,
                    .dim = {1},
                    .out = contiguous_view(maxima.data(), DType::F32, {table.sizes[1]})});
  return maxima;
}

/// `output_types` says what to allocate.
std::vector<float> bag_means(const assay::TensorView& table,
                             const std::vector<std::int64_t>& indices,
                             const std::vector<std::int64_t>& offsets) {
  assay::EmbeddingBag op{
      .weight = table,
      .bags = {.indices = contiguous_view(indices.data(), DType::I64, {std::ssize(indices)}),
               .offsets = contiguous_view(offsets.data(), DType::I64, {std::ssize(offsets)})},
      .mode = assay::BagMode::Mean};

  const auto types = assay::output_types(op);
  std::vector<float> means(assay::product(types[0].sizes));
  std::vector<std::int64_t> offset2bag(assay::product(types[1].sizes));
  std::vector<std::int64_t> bag_size(assay::product(types[2].sizes));
  op.output = contiguous_view(means.data(), types[0].dtype, types[0].sizes);
  op.offset2bag = contiguous_view(offset2bag.data(), types[1].dtype, types[1].sizes);
  op.bag_size = contiguous_view(bag_size.data(), types[2].dtype, types[2].sizes);
  op.max_indices = {nullptr, types[3].dtype, types[3].sizes, {1}};  // Empty outside max mode.

  assay::cpu::run(op);
  return means;
}

}  // namespace

int main() {
  const std::vector<float> weights{1, 2, 3, 4, 5, 8};
  const assay::TensorView table = contiguous_view(weights.data(), DType::F32, {3, 2});

  print("column maxima", column_maxima(table));
  print("bag means", bag_means(table, {0, 2, 1}, {0, 2}));
  try {
    bag_means(table, {0, 2, 9}, {0, 2});
  } catch (const assay::InvalidArgument& error) {
    std::cout << "refused: " << error.what() << '\n';
  }
}
