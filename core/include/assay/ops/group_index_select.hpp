#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "assay/view.hpp"

namespace assay {

/// `out[k] = input_group[k][indices_group[k]]`. Members may differ in everything: dtype, rank
/// (1 or more), sizes, index dtype and number of indices.
struct GroupIndexSelect {
  std::span<const TensorView> input_group;
  std::span<const TensorView> indices_group;  ///< 1-D, i32 or i64.

  std::span<const OutputView> out;
};

struct GroupIndexSelectBackward {
  std::span<const TensorView> grad_group;  ///< Shaped like the forward outputs.
  std::span<const TensorView> indices_group;
  std::span<const std::int64_t> input_rows;  ///< The first size of each forward input.

  std::span<const OutputView> grad_input_group;  ///< All of each is written.
};

std::vector<TensorType> output_types(const GroupIndexSelect& op);
std::vector<TensorType> output_types(const GroupIndexSelectBackward& op);

void validate(const GroupIndexSelect& op);
void validate(const GroupIndexSelectBackward& op);

void validate_values(const GroupIndexSelect& op);
void validate_values(const GroupIndexSelectBackward& op);

}  // namespace assay
