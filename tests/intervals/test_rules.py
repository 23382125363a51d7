"""Each rule holds PyTorch's results, has the value of a plain f64 run, and is tight."""

import pytest
import torch
from formulas import FORMULAS
from hard_data import PATTERNS, draw
from probe import PROVED, as_list, derive


def in_f32(formula):
    """The formula as a reference would have it, followed by its gradients."""

    def reference(*inputs):
        dtype = inputs[0].dtype
        wide = torch.promote_types(dtype, torch.float32)
        leaves = [x.detach().to(wide).requires_grad_(formula.has_gradient) for x in inputs]
        results = as_list(formula.function(*leaves))
        if formula.has_gradient:
            seeds = [
                (torch.arange(y.numel()) % 5 - 1.75).reshape(y.shape).to(wide) for y in results
            ]
            results += torch.autograd.grad(results, leaves, seeds)
        return [y.detach().to(dtype) if y.is_floating_point() else y for y in results]

    return reference


@pytest.mark.parametrize("name", FORMULAS)
def test_real_results_lie_inside(name):
    formula = FORMULAS[name]
    others = (torch.bfloat16, torch.float16, torch.float64)
    cases = [(pattern, torch.float32) for pattern in PATTERNS]
    cases += [(pattern, others[(k + len(name)) % 3]) for k, pattern in enumerate(PATTERNS)]
    for seed, (pattern, dtype) in enumerate(cases):
        inputs = draw(pattern, formula.shapes, dtype, seed)
        evaluation, results = derive(in_f32(formula), *inputs, dtype=dtype, may_sample=False)
        assert not evaluation.ops_without_rule
        for k, (enclosure, result) in enumerate(zip(evaluation.outputs, results, strict=True)):
            assert not enclosure.outside(result).any(), (pattern, dtype, k)


@pytest.mark.parametrize("name", FORMULAS)
def test_value_is_that_of_f64_and_the_interval_is_tight(name):
    reference = in_f32(FORMULAS[name])
    inputs = draw("normal", FORMULAS[name].shapes)
    evaluation, results = derive(reference, *inputs, may_sample=False)
    exact = reference(*(x.double() for x in inputs))
    for enclosure, result, expected in zip(evaluation.outputs, results, exact, strict=True):
        torch.testing.assert_close(enclosure.value, expected.double(), rtol=1e-9, atol=1e-11)
        assert (enclosure.proof == PROVED).all()
        if result.is_floating_point():
            step = 2.0**-11 * (result.abs() + result.abs().mean()) + 1e-30
            assert enclosure.outside(result + step).all() and enclosure.outside(result - step).all()
        else:
            assert enclosure.outside(result ^ True).all()
