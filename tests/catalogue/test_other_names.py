"""Kernels whose arguments have other names than the op's."""

import assay
import pytest
import torch
import torch.nn.functional as F
from api.api_support import QUICK
from assay import catalogue


def slope(hidden, leak=0.01):
    return F.leaky_relu(hidden, leak)


def ignores_leak(hidden, leak=0.01):
    return F.leaky_relu(hidden)


def test_bound_names_are_passed_and_replayed():
    names = {"hidden": "self", "leak": "negative_slope"}
    assay.check(slope, op="leaky_relu", bind=names, **QUICK)
    # Unbound, `leak` keeps its default, and so do the cases.
    assay.check(ignores_leak, op="leaky_relu", bind="hidden=self", **QUICK)
    with pytest.raises(assay.Failure, match="negative_slope=") as raised:
        assay.check(ignores_leak, op="leaky_relu", bind=names, **QUICK)
    assert "bind=['hidden=self', 'leak=negative_slope']" in str(raised.value)


def test_the_decorator_names_the_op_and_the_arguments():
    @assay.kernel("silu", h="self", y="out")
    def into_output(h, y=None):
        y.copy_(F.silu(h))

    @assay.kernel("softmax", logits="self", axis="dim")
    def built_in(logits, axis):
        return logits.softmax(axis)

    @assay.kernel(anything="self")
    def relu(**arguments):
        return arguments["anything"].relu()

    report = assay.check([into_output, built_in, relu], **QUICK)
    assert {each["op"] for each in report.data["fuzz"]["tallies"]} == {"silu", "softmax", "relu"}
    with pytest.raises(TypeError, match="takes names"):
        assay.kernel(relu)


def test_gradients_follow_the_names():
    @assay.kernel("silu", h="self")
    def detached(h):
        return h * torch.sigmoid(h.detach())

    with pytest.raises(assay.Failure, match="silu_backward"):
        assay.check(detached, grad=True, **QUICK)


def test_x_stands_for_self_only_if_nothing_else_does():
    def named_x(x, dim):
        return x.softmax(dim)

    def has_its_own_x(input, dim, x=1):
        return input.softmax(dim) * x

    assay.check([named_x, has_its_own_x], op="softmax", **QUICK)


def test_a_builtin_of_pytorch_binds_by_its_schema():
    assay.check(F.gelu, op=catalogue.reference("gelu"), **QUICK)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (None, "it needs 'hidden'"),
        ("hidden", "Give the function's name for an argument and then the op's"),
        ("hidden=slef", "Did you mean 'self'"),
        ("self=hidden", "its own name comes first, as in hidden=self"),
        ("hidden=self,leek=negative_slope", "cannot bind 'leek' to negative_slope"),
        ("hidden=self,leak=self", "'hidden' and 'leak' are bound to the same"),
    ],
)
def test_mistakes_are_named(names, message):
    with pytest.raises(assay.UsageError, match=message):
        assay.check(slope, op="leaky_relu", bind=names, **QUICK)
