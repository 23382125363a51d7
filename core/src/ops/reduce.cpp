#include "assay/ops/reduce.hpp"

#include "checks.hpp"

namespace assay {
namespace {

using namespace checks;

Dims checked_result_sizes(Reduction reduction, const Dims& sizes, const Dims& dim, bool keepdim) {
  if (reduction == Reduction::Prod) reject("reduction", " = 'prod' is for broadcasted_reduce only");
  const DimMask dims = dim_mask(dim, sizes.size());
  for (int d = 0; d < sizes.size(); ++d) {
    if (is_extremum(reduction) && contains(dims, d) && sizes[d] == 0) {
      reject("self", " has size 0 in dim {}, and an empty slice has no {}", d, name_of(reduction));
    }
  }
  return reduced_sizes(sizes, dims, keepdim);
}

}  // namespace

Dims reduced_sizes(const Dims& sizes, DimMask dims, bool keepdim) {
  Dims result;
  for (int d = 0; d < sizes.size(); ++d) {
    if (!contains(dims, d)) {
      result.push_back(sizes[d]);
    } else if (keepdim) {
      result.push_back(1);
    }
  }
  return result;
}

std::array<TensorType, 1> output_types(const Reduce& op) {
  check_view("self", op.self);
  if (op.reduction == Reduction::Mean) check_float("self", op.self);
  const bool widens = op.reduction == Reduction::Sum && !is_float(op.self.dtype);
  return {{{widens ? DType::I64 : op.self.dtype,
            checked_result_sizes(op.reduction, op.self.sizes, op.dim, op.keepdim)}}};
}

std::array<TensorType, 1> output_types(const ReduceBackward& op) {
  check_float("grad", op.grad);
  check_sizes("input_sizes", op.input_sizes);
  const TensorType input{op.grad.dtype, op.input_sizes};
  check_type("grad", op.grad,
             {input.dtype, checked_result_sizes(op.reduction, input.sizes, op.dim, op.keepdim)});
  if (is_extremum(op.reduction)) {
    if (!op.self) reject("self", " is missing, but max and min need it");
    if (!op.result) reject("result", " is missing, but max and min need it");
    check_type("self", *op.self, input);
    check_type("result", *op.result, op.grad.type());
  }
  return {input};
}

void validate(const Reduce& op) { check_output("out", op.out, output_types(op)[0]); }

void validate(const ReduceBackward& op) {
  check_output("grad_input", op.grad_input, output_types(op)[0]);
}

}  // namespace assay
