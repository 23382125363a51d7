#include "assay/ops/norm.hpp"

#include <cmath>

#include "checks.hpp"

namespace assay {

using namespace checks;

namespace {

/// Returns the type that `weight` and `bias` must have.
template <class Op>
TensorType check_norm_inputs(const Op& op) {
  check_float("self", op.self);
  if (op.self.rank() == 0) reject("self", " is 0-D, but needs a last dim to normalise");
  TensorType row{op.self.dtype, {op.self.sizes[op.self.rank() - 1]}};
  if (op.weight) check_type("weight", *op.weight, row);
  if (op.bias && op.kind == NormKind::Rms) reject("bias", " is given, but rms_norm has none");
  if (op.bias) check_type("bias", *op.bias, row);
  if (!std::isfinite(op.eps)) reject("eps", " = {}, but must be finite", op.eps);
  return row;
}

}  // namespace

std::array<TensorType, 1> output_types(const Norm& op) {
  check_norm_inputs(op);
  return {op.self.type()};
}

std::array<TensorType, 3> output_types(const NormBackward& op) {
  const TensorType row = check_norm_inputs(op), empty{row.dtype, {0}};
  check_type("grad_out", op.grad_out, op.self.type());
  return {op.self.type(), op.weight ? row : empty, op.bias ? row : empty};
}

void validate(const Norm& op) { check_output("out", op.out, output_types(op)[0]); }

void validate(const NormBackward& op) {
  const auto types = output_types(op);
  check_output("grad_self", op.grad_self, types[0]);
  if (op.weight) check_output("grad_weight", op.grad_weight, types[1]);
  if (op.bias) check_output("grad_bias", op.grad_bias, types[2]);
}

}  // namespace assay
