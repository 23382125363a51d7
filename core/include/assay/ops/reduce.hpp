#pragma once

#include <array>
#include <optional>

#include "assay/reduction.hpp"
#include "assay/view.hpp"

namespace assay {

/// sum, mean, amax (Max) and amin (Min). The sum of integers or bools is i64 and wraps.
struct Reduce {
  Reduction reduction = Reduction::Sum;  ///< Any but Prod.
  TensorView self;
  Dims dim;  ///< Empty means all.
  bool keepdim = false;

  OutputView out;
};

/// Max and Min give `grad / ties * (self == result)`, as PyTorch does.
struct ReduceBackward {
  Reduction reduction = Reduction::Sum;
  TensorView grad;  ///< Shaped like the forward output.
  Dims input_sizes;
  Dims dim;
  bool keepdim = false;
  std::optional<TensorView> self;    ///< The forward input. Max and Min only.
  std::optional<TensorView> result;  ///< The forward output. Max and Min only.

  OutputView grad_input;
};

/// The output sizes of a reduction over `dims`.
Dims reduced_sizes(const Dims& sizes, DimMask dims, bool keepdim);

std::array<TensorType, 1> output_types(const Reduce& op);
std::array<TensorType, 1> output_types(const ReduceBackward& op);

void validate(const Reduce& op);
void validate(const ReduceBackward& op);

}  // namespace assay
