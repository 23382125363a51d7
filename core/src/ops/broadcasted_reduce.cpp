#include "assay/ops/broadcasted_reduce.hpp"

#include "checks.hpp"

namespace assay {

using namespace checks;

std::array<TensorType, 1> output_types(const BroadcastedReduce& op) {
  check_view("self", op.self);
  if (op.reduction == Reduction::Mean) check_float("self", op.self);
  wrap_dim(op.dim, op.self.rank());
  return {op.self.type()};
}

std::array<TensorType, 1> output_types(const BroadcastedReduceBackward& op) {
  check_float("self", op.self);
  check_type("grad", op.grad, op.self.type());
  wrap_dim(op.dim, op.self.rank());
  return {op.self.type()};
}

void validate(const BroadcastedReduce& op) { check_output("out", op.out, output_types(op)[0]); }

void validate(const BroadcastedReduceBackward& op) {
  check_output("grad_input", op.grad_input, output_types(op)[0]);
}

}  // namespace assay
