#pragma once

#include <array>
#include <cstdint>

#include "assay/reduction.hpp"
#include "assay/view.hpp"

namespace assay {

/// Reduces along `dim` and writes the result back along it. Shape and dtype stay: integers wrap,
/// and for bool a sum is `any` and a product `all`. Mean takes floats only.
struct BroadcastedReduce {
  TensorView self;
  std::int64_t dim = -1;
  Reduction reduction = Reduction::Sum;

  OutputView out;
};

/// With G the sum of `grad` along `dim`: G for Sum, G / n for Mean, G times the product of the
/// other elements for Prod, and `G / ties * (self == extremum)` for Max and Min.
struct BroadcastedReduceBackward {
  TensorView grad;
  TensorView self;
  std::int64_t dim = -1;
  Reduction reduction = Reduction::Sum;

  OutputView grad_input;
};

std::array<TensorType, 1> output_types(const BroadcastedReduce& op);
std::array<TensorType, 1> output_types(const BroadcastedReduceBackward& op);

void validate(const BroadcastedReduce& op);
void validate(const BroadcastedReduceBackward& op);

}  // namespace assay
