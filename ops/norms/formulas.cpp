// These are the references of python/assay/catalogue/norms.py step for step, with the steps that
// autograd takes for their gradients. Other algebra would give other intervals, and
// tests/intervals/test_norms.py compares them.

#include "ops/norms/formulas.hpp"

#include "ops/intervals/formula.hpp"

namespace assay::ops::norms {
namespace {

using intervals::Formula;
using intervals::Term;

struct ForwardTerms {
  template <class Struct>
  ForwardTerms(Formula& formula, const Struct& op)
      : x(formula.input(op.self.type()).widened()),
        centred(op.kind == NormKind::Layer ? x - x.row_mean() : x),
        scale((centred.pow(2).row_mean() + op.eps).rsqrt()),
        normalised(centred * scale) {
    if (op.weight) weight = formula.input(op.weight->type()).widened();
    if (op.bias) bias = formula.input(op.bias->type()).widened();
  }

  Term weighted(const Term& term) const { return weight ? term * *weight : term; }

  Term x, centred, scale, normalised;
  std::optional<Term> weight, bias;
};

Term rms_gradient(const ForwardTerms& forward, const Term& g) {
  const auto length = static_cast<double>(g.sizes()[g.sizes().size() - 1]);
  const Term of_scale = (g * forward.x).sum_to(forward.scale.sizes());
  const Term of_squares = of_scale * -0.5 * forward.scale.pow(3) / length;
  return g * forward.scale + of_squares * (forward.x * 2.0);
}

Term layer_gradient(const ForwardTerms& forward, const Term& g) {
  const Term along = (g * forward.normalised).row_mean();
  return (g - g.row_mean() - forward.normalised * along) * forward.scale;
}

}  // namespace

std::string trace_of(const Norm& op) {
  Formula formula;
  const ForwardTerms forward(formula, op);
  const Term scaled = forward.weighted(forward.normalised);
  return formula.trace(std::array{(op.bias ? scaled + *forward.bias : scaled).to(op.self.dtype)});
}

std::string trace_of(const NormBackward& op) {
  const DType dtype = op.self.dtype;
  const bool is_layer = op.kind == NormKind::Layer;
  Formula formula;
  const ForwardTerms forward(formula, op);
  const Term grad = formula.input(op.grad_out.type()).widened();
  std::vector<Term> gradients{
      (is_layer ? layer_gradient : rms_gradient)(forward, forward.weighted(grad)).to(dtype),
      op.weight ? (grad * forward.normalised).sum_to(op.weight->sizes).to(dtype)
                : formula.empty(dtype)};
  if (is_layer)
    gradients.push_back(op.bias ? grad.sum_to(op.bias->sizes).to(dtype) : formula.empty(dtype));
  return formula.trace(gradients);
}

}  // namespace assay::ops::norms
