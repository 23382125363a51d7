"""The built-in norms have exactly the bounds of the catalogue's references."""

import ctypes
import itertools
import json

import pytest
import torch
from assay.catalogue import reference
from probe import NAMES, derive, evaluate, library

library.probe_norm_trace.restype = ctypes.c_char_p

SHAPES = [(1,), (7,), (1, 1), (3, 1), (1, 2), (5, 33), (2, 1, 3, 6)]
ALLOWANCES = [{}, {"ftz": True}, {"fast_math": True, "logsumexp": True, "rounded_operands": True}]


def with_one(x, value):
    x.view(-1)[-1] = value
    return x


VALUES = [
    torch.randn,
    lambda shape: torch.randn(shape) + 1000,
    lambda shape: torch.randn(shape) * 1e-4,
    lambda shape: torch.randint(-2, 3, shape),
    lambda shape: torch.randn(shape) * 1e-39,
    lambda shape: with_one(torch.randn(shape), 1e25),
    lambda shape: with_one(torch.randn(shape), torch.inf),
]


def compare(op, tensors, eps, allowances):
    dtype = tensors["self"].dtype
    names = ["self", "weight", "bias"][: 2 if op == "rms_norm" else 3]

    def in_python(*values):
        given = dict(zip(tensors, values, strict=True))
        if "grad_out" not in given:
            return reference(op)(*map(given.get, names), eps)
        leaves = [given[name].requires_grad_() for name in names if name in given]
        output = reference(op)(*map(given.get, names), eps)
        gradients = iter(torch.autograd.grad(output, leaves, given["grad_out"]))
        return [next(gradients) if name in given else torch.empty(0) for name in names]

    expected, _ = derive(in_python, *tensors.values(), dtype=dtype, **allowances)
    sizes = {name: x.shape for name, x in tensors.items()}
    request = json.dumps({"op": op, "dtype": NAMES[dtype], "eps": eps, **sizes})
    trace = library.probe_norm_trace(request.encode()) + b"\0"
    got = evaluate(trace, list(tensors.values()), dtype, **allowances)
    torch.testing.assert_close(
        *([output[:4] for output in each.outputs] for each in (got, expected)),
        rtol=0,
        atol=0,
        equal_nan=True,
        msg=lambda text: f"{request} {allowances}: {text}",
    )
    assert got[1:] == expected[1:] == ([], "", False)


@pytest.mark.parametrize("is_backward", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        "rms_norm",
        "rms_norm weight",
        "layer_norm",
        "layer_norm weight",
        "layer_norm bias",
        "layer_norm weight bias",
    ],
)
def test_values_ends_and_proofs_are_equal(case, is_backward):
    torch.manual_seed(0)
    op, *coefficients = case.split()
    settings = itertools.cycle(itertools.product(NAMES, ALLOWANCES))
    for shape, values in itertools.product(SHAPES, VALUES):
        dtype, allowances = next(settings)
        tensors = {"self": values(shape), **{x: torch.randn(shape[-1]) for x in coefficients}}
        if is_backward:
            tensors["grad_out"] = torch.randn(shape)
        compare(op, {name: x.to(dtype) for name, x in tensors.items()}, 1e-5, allowances)
