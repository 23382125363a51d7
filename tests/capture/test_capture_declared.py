"""The user says which calls stand for a declared op."""

import functools
import re
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from capture_support import STRICT, capture, captured, layouts
from captured_ops import assay, attention, everything, layer_norm, product
from support import ROOT, run
from torch import nn

pytestmark = STRICT
X, W = torch.ones(2, 4), torch.ones(4)
NORM = "layer_norm x=f32[2,4] weight=f32[4] bias=f32[4] eps=1e-05"


def defined(file):
    return "--define", file, "--python", sys.executable


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "calls",
    [
        F.layer_norm,
        nn.LayerNorm,
        torch.layer_norm,
        torch.ops.aten.layer_norm,
        torch.ops.aten.native_layer_norm.default,
        [nn.LayerNorm, F.layer_norm, torch.layer_norm],
    ],
)
def test_any_level_of_a_call_gives_the_same_row(calls, mode):
    model = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4), nn.LayerNorm(4))
    with mode(), torch.device("cpu"):
        suite = captured(layer_norm, lambda: model(X), model, calls=calls)
    assert layouts(suite) == [NORM]
    assert suite.rows[0].places == {"Sequential.0": 1, "Sequential.2": 1}


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("calls", [torch.ops.aten.matmul, torch.ops.aten.mm])
def test_an_op_that_autocast_knows_is_seen_too(calls, mode):
    with mode():
        suite = captured(product, lambda: X @ X.T, calls=calls)
    assert layouts(suite) == ["product a=f32[2,4] b=f32[4,2]s[1,4]"]


def test_by_default_the_declared_function_stands_for_its_op():
    suite = captured(layer_norm, lambda: layer_norm(X, eps=1e-6, weight=W, bias=None))
    assert layouts(suite) == ["layer_norm x=f32[2,4] weight=f32[4]"]
    model = nn.LayerNorm(4)
    captured(layer_norm, lambda: model(X), warning="LayerNorm (1 call)")


def test_an_op_with_an_inferred_signature_is_captured():
    @assay.op(example=(torch.randn(3, 5), 2.0))
    def scaled(x, factor):
        return x * factor

    assert layouts(captured("scaled", lambda: scaled(X, 3))) == ["scaled x=f32[2,4] factor=3.0"]


def test_only_the_named_function_or_module_counts():
    def make(factor):
        return torch.no_grad()(lambda a, b: a @ b * factor)

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, a, b):
            return a @ b

    wanted, other, layers = make(1), make(2), [nn.Linear(4, 2), nn.Linear(4, 2)]

    def work():
        wanted(X, X.T), other(X, X.T), Product.apply(X, X.T)

    for calls in (wanted, functools.partial(wanted), Product, Product.apply):
        assert captured(product, work, calls=calls).rows[0].calls == 1
    assert captured(product, work, calls=torch.matmul).rows[0].calls == 3
    suite = captured(
        product,
        lambda: [layer(X) for layer in layers],
        calls=layers[1],
        arguments={"b": lambda module: module.weight.T},
        warning="The rows leave out the call's 'bias'",
    )
    assert (layouts(suite), suite.rows[0].calls) == (["product a=f32[2,4] b=f32[4,2]s[1,4]"], 1)


def test_calls_within_torch_nn_functional_are_seen():
    model = nn.MultiheadAttention(8, 2, batch_first=True)
    x = torch.ones(1, 3, 8)
    work = functools.partial(model, x, x, x, need_weights=False)
    [row] = captured(attention, work, calls=F.scaled_dot_product_attention).rows
    assert row.label == "attention 1x2x3x4 f32 MultiheadAttention (1 call)"
    assert row.case.endswith("is_causal=false")


class OwnNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.shift = nn.Parameter(W), nn.Parameter(W)
        self.variance_epsilon = 1e-5

    def forward(self, hidden):
        return hidden


def test_arguments_are_mapped_by_name_function_or_constant():
    work = functools.partial(OwnNorm(), X)
    for eps in ("variance_epsilon", lambda variance_epsilon: variance_epsilon, 1e-5):
        mapping = {"bias": "shift", "eps": eps}
        assert layouts(captured(layer_norm, work, calls=OwnNorm, arguments=mapping)) == [NORM]
    suite = captured(layer_norm, work, calls=OwnNorm, warning="eps keeps its default")
    assert "The rows leave out the call's 'shift'" in repr(suite)


@pytest.mark.parametrize(
    ("call", "mapping", "reason"),
    [
        ((X, [4]), {}, "weight cannot be None"),
        ((X, [2, 4], X), {}, "weight has the sizes [2, 4], which do not fit weight[d]"),
        ((X, [4], W), {"weight": W[:3]}, "weight has the sizes [3], which do not fit weight[d]"),
        ((X.bfloat16(), [4], W), {}, "weight is f32, but must be bf16"),
        (
            (X, [4], W),
            {"eps": "epsilon"},
            "the call has no 'epsilon', only input, normalized_shape",
        ),
        ((X, [4], W), {"eps": lambda eps: eps / 0}, "the function for eps raised ZeroDivision"),
        ((X, [4], W, None, torch.inf), {}, "eps cannot be inf"),
    ],
)
def test_a_call_that_does_not_fit_is_reported(call, mapping, reason):
    work = functools.partial(F.layer_norm, *call)
    suite = captured(layer_norm, work, calls=F.layer_norm, arguments=mapping, warning=reason)
    assert "No call of layer_norm could be expressed" in repr(suite)


def test_a_broken_signature_is_refused():
    broken = assay.op("x[m, n], eps = 1 -> out[m, n]", name="broken")(lambda x, eps: x)
    with pytest.raises(ValueError, match="has a mistake in 'eps = 1'"):
        capture(broken)


def call_everything(device="cpu", **changes):
    with torch.device(device):
        arguments = {
            "x": torch.ones(4, 6).half(),
            "target": torch.tensor([5, -100, 0, 2]).int(),
            "starts": torch.tensor([0, 1, 4]),
            "scale": torch.ones(1),
            "cos": torch.ones(4).half(),
            "p": torch.ones(4, 2).half(),
            "keep": torch.arange(4) > 0,
            "q": torch.tensor([-3, 9, 0, 1]).char(),
            "order": torch.arange(4),
            "total": torch.ones(4).half(),
            "way": "down",
        }
    return functools.partial(everything, **arguments | changes)


def test_the_program_takes_every_kind_of_tensor(tmp_path):
    for device in ("meta", "cpu"):
        suite = captured(everything, call_everything(device), arguments={"groups": 2})
        suite.save(tmp_path / f"{device}.case")
    assert suite.rows[0].case.split()[1:] == [
        "x=f16[4,6]:normal(1,0,1)",
        "target=i32[4]:index(2):sprinkle(102,0.25,-100)",
        "starts=i64[3]:[0,1,4]",
        "scale=f32[1]:uniform(4,0.25,2)",
        "cos=f16[4]:uniform(5,-1,1)",
        "p=f16[4,2]:uniform(6,0,1):forward",
        "keep=bool[4]:sprinkle(7,0.75,1)",
        "q=i8[4]:ints(8,-3,9)",
        "order=i64[4]:const(9):forward",
        "total=f16[4]:normal(10,0,1)",
        "way=down",
        "groups=2",
    ]
    flags = [*defined(Path(__file__).with_name("captured_ops.py")), "--kernel", "libtorch"]
    assert run(tmp_path, "replay", ".", *flags).stdout.count("libtorch: passed") == 2


@pytest.mark.parametrize(
    ("changes", "mapping", "reason"),
    [
        ({}, {}, "Say where to find it, with arguments={'groups': ...}"),
        ({}, {"groups": 4}, "x has the sizes [4, 6], which do not fit x[m, groups*size]"),
        ({"way": "left"}, {"groups": 2}, "way cannot be 'left'"),
        ({"target": -W.int()}, {"groups": 2}, "target holds values that are no indices below 6"),
        ({"starts": torch.arange(3)}, {"groups": 2}, "starts does not rise from 0 to 4"),
    ],
)
def test_what_the_signature_rules_out_is_reported(changes, mapping, reason):
    suite = captured(everything, call_everything(**changes), arguments=mapping, warning=reason)
    assert not suite.rows


def test_signatures_are_read_as_the_program_reads_them(tmp_path, monkeypatch):
    from assay import catalogue
    from assay.capturing.declared import DeclaredOp
    from assay.declaration import DECLARATIONS

    zoo = ROOT / "tests/declared/zoo"
    monkeypatch.syspath_prepend(zoo)
    __import__("everything")
    declared = [each for each in DECLARATIONS if Path(each.origin[0]).parent == zoo]
    assert declared
    declared += catalogue.load()
    names = [each.name for each in declared]
    listing = run(tmp_path, "list", *names, *defined(zoo / "everything.py")).stdout
    for declaration in declared:
        [schema] = re.findall(rf"^ +{declaration.name}\((.*)\) ->", listing, re.MULTILINE)
        assert re.findall(r"(\w+)(\??)!? (\w+)(=?)", schema) == [
            (x.type.__name__, "?" * x.is_optional, x.name, "=" * (x.default is not None))
            for x in DeclaredOp(declaration).parameters
        ]
