#include "assay/ops/softmax.hpp"

#include "checks.hpp"

namespace assay {

using namespace checks;

std::array<TensorType, 1> output_types(const Softmax& op) {
  check_float("self", op.self);
  wrap_dim(op.dim, op.self.rank());
  return {op.self.type()};
}

std::array<TensorType, 1> output_types(const SoftmaxBackward& op) {
  check_float("grad", op.grad);
  check_type("output", op.output, op.grad.type());
  if (op.kind == SoftmaxKind::Cgf) {
    if (!op.self) reject("self", " is missing, but the gradient of cgf_softmax needs it");
    check_type("self", *op.self, op.grad.type());
  }
  wrap_dim(op.dim, op.grad.rank());
  return {op.grad.type()};
}

void validate(const Softmax& op) { check_output("out", op.out, output_types(op)[0]); }

void validate(const SoftmaxBackward& op) {
  check_output("grad_input", op.grad_input, output_types(op)[0]);
}

}  // namespace assay
