"""Any callable reaches its process as it is in the caller's."""

import functools
import importlib
import threading
from unittest import mock

import assay
import patched_kernels as kernels
import pytest
import torch
from api_support import QUICK, run_python
from assay.api import engine
from patched_kernels import Scale, closure, multiply


@assay.op("x[n] -> out[n]")
def doubled(x):
    return x * 2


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


def imports_late(x):
    import patched_kernels

    return x * patched_kernels.FACTOR


PATCHES = {
    "global": (kernels.calls_multiply, kernels, "FACTOR", 3),
    "function": (kernels.calls_multiply, kernels, "multiply", lambda x: x),
    "through its module": (lambda x: kernels.multiply(x), kernels, "FACTOR", 3),
    "sentinel": (functools.partial(multiply, factor=kernels.UNSET), kernels, "FACTOR", 3),
    "late import": (imports_late, kernels, "FACTOR", 3),
    "class attribute": (Scale(2), Scale, "offset", 1),
    "method": (Scale(2), Scale, "forward", lambda self, x: x),
    "static method": (kernels.Multiply.apply, kernels, "FACTOR", 3),
    "decorated": (kernels.calls_doubles, kernels, "doubles", kernels.triples),
    "default": (kernels.with_default, kernels.CONFIG, "factor", 3),
    "function attribute": (kernels.with_attribute, kernels.with_attribute, "factor", 3),
    "beside a lock": (kernels.with_lock, kernels.LOCKED, "factor", 3),
    "beside a library": (kernels.with_library, kernels, "FACTOR", 3),
    "registered": (kernels.dispatches, kernels, "FACTOR", 3),
    "kernel of a device": (kernels.per_device, kernels, "FACTOR", 3),
}


def test_unpatched_kernels_pass():
    unpatched = [kernel for kernel, *_ in PATCHES.values()]
    assert passes(unpatched)


@pytest.mark.parametrize("patch", PATCHES)
def test_a_patch_reaches_the_kernel(monkeypatch, patch):
    kernel, *change = PATCHES[patch]
    monkeypatch.setattr(*change)
    assert not passes(kernel)


@assay.op("x[n] -> out[n]")
def weighted(x):
    return x * kernels.WEIGHT


def test_a_random_global_is_the_same_for_kernel_and_reference():
    assert passes([kernels.weighted_by_default, kernels.weighted_by_closure], weighted)


def test_an_installed_module_that_is_reloaded_is_checked_anew(tmp_path, monkeypatch):
    file = tmp_path / "site-packages/upgraded.py"
    file.parent.mkdir()
    file.write_text("def kernel(x): return x * 2")
    monkeypatch.syspath_prepend(file.parent)
    module = importlib.import_module("upgraded")
    running = engine.Engine()
    assert running.is_usable()
    importlib.reload(module)
    assert not running.is_usable()
    running.stop()


def test_what_cannot_be_copied_is_refused():
    lock = threading.Lock()
    with pytest.raises(assay.UsageError, match=r"cannot be copied.*_thread\.lock"):
        passes(lambda x: lock and x * 2)
    with (
        mock.patch.object(kernels, "multiply", lambda x: lock and x),
        pytest.raises(assay.UsageError, match="multiply has been replaced"),
    ):
        passes(kernels.calls_multiply)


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
