"""Any callable reaches its process as it is in the caller's."""

import functools
import sys
import threading
from unittest import mock

import assay
import pytest
import torch
from api_support import QUICK, run_python

THIS = sys.modules[__name__]
FACTOR = 2
WEIGHT = torch.rand(())
UNSET = object()
LOCK = threading.Lock()


@assay.op("x[n] -> out[n]")
def doubled(x):
    return x * 2


def multiply(x, factor=UNSET):
    with LOCK:
        return x * (FACTOR if factor is UNSET else factor)


def calls_multiply(x):
    return multiply(x)


class Scale(torch.nn.Module):
    offset = 0

    def __init__(self, factor):
        super().__init__()
        self.factor = torch.nn.Parameter(torch.tensor(float(factor)))

    def forward(self, x):
        return x * self.factor + self.offset


def closure(factor):
    return lambda x: x * factor


def autograd_function(factor):
    class Multiply(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * factor

    return Multiply.apply


def custom_op(factor):
    @torch.library.custom_op(f"api_test::times_{factor}", mutates_args=())
    def times(x: torch.Tensor) -> torch.Tensor:
        return x * factor

    return times


def through_torch_ops(factor):
    @torch.library.custom_op(f"api_test::by_name_{factor}", mutates_args=())
    def times(x: torch.Tensor) -> torch.Tensor:
        return x * factor

    KEPT.append(times)
    return getattr(torch.ops.api_test, f"by_name_{factor}")


KEPT = []
LIBRARY = torch.library.Library("api_test", "FRAGMENT")
LIBRARY.define("times(Tensor x, int factor) -> Tensor")
LIBRARY.impl("times", lambda x, factor: x * factor, "CPU")

FORMS = {
    "closure": closure,
    "partial": lambda factor: functools.partial(multiply, factor=factor),
    "module": Scale,
    "method": lambda factor: Scale(factor).forward,
    "autograd function": autograd_function,
    "custom op": custom_op,
    "custom op by name": through_torch_ops,
    "op of this module": lambda factor: lambda x: torch.ops.api_test.times(x, factor),
    "traced": lambda factor: torch.jit.trace(Scale(factor), torch.ones(2)),
}


def passes(kernel, op=doubled):
    try:
        return assay.check(kernel, op=op, **QUICK).passed
    except assay.Failure as failure:
        assert failure.report.failures[0].kind == "value", failure
        return False


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_judged(form):
    assert [passes(FORMS[form](factor)) for factor in (2, 3)] == [True, False]


@pytest.mark.parametrize(
    ("kernel", "owner", "name", "value"),
    [
        (calls_multiply, THIS, "FACTOR", 3),
        (calls_multiply, THIS, "multiply", lambda x: x),
        (lambda x: THIS.multiply(x), THIS, "FACTOR", 3),
        (Scale(2), Scale, "offset", 1),
    ],
)
def test_a_patch_reaches_the_kernel(monkeypatch, kernel, owner, name, value):
    assert passes(kernel)
    monkeypatch.setattr(owner, name, value)
    assert not passes(kernel)


@assay.op("x[n] -> out[n]")
def weighted(x):
    return x * WEIGHT


def weighted_kernel(x):
    return WEIGHT * x


def test_a_random_global_is_the_same_for_kernel_and_reference():
    assert passes(weighted_kernel, weighted)


def test_what_cannot_be_copied_is_refused():
    lock = threading.Lock()
    with pytest.raises(assay.UsageError, match=r"cannot be copied.*_thread\.lock"):
        passes(lambda x: lock and x * 2)
    with (
        mock.patch.object(THIS, "multiply", lambda x: lock and x),
        pytest.raises(assay.UsageError, match="multiply has been replaced"),
    ):
        passes(calls_multiply)


CELLS = [
    "import assay, torch",
    "@assay.op('x[n] -> out[n]')\ndef doubled(x):\n    return x * 2",
    "def mine(x):\n    return x + x",
    f"report = assay.check(mine, op=doubled, **{QUICK})",
    "print(get_ipython().display_formatter.format(report)[0]['text/html'][:7], report.cases)",
    "def mine(x):\n    return x.no_such_method()",
    f"assay.check(mine, op=doubled, **{QUICK})",
]


def test_functions_from_a_notebook(tmp_path):
    program = (
        "from IPython.core.interactiveshell import InteractiveShell as Shell\n"
        "shell = Shell.instance(colors='nocolor')\n"
        f"for cell in {CELLS!r}: shell.run_cell(cell, store_history=True)"
    )
    printed = run_python(tmp_path, "-c", program)
    assert printed.startswith("<iframe 12\n")
    assert "Failure: mine is wrong on doubled" in printed
    assert "|     return x.no_such_method()" in printed
