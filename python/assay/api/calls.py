"""The three calls. docs/python.md describes them for users."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Union

from . import settings
from .errors import Failure, Inconclusive
from .report import Report
from .running import run
from .subject import Function, Kernel, Subject

if TYPE_CHECKING:
    from ..capturing import Suite

Kernels = Union[Kernel, Sequence[Kernel], Mapping[str, Function]]
Op = Union[Function, str, "os.PathLike[str]"]

DEFAULT_SECONDS = 10


def check(
    kernel: Kernels,
    op: Op | None = None,
    *,
    reference: Function | None = None,
    example: object = None,
    dtypes: object = None,
    grad: bool = False,
    time: float | str | None = None,
    cases: int | None = None,
    seed: int | None = None,
    device: object = None,
    **flags: Any,
) -> Report:
    """Fuzzes a kernel in a process of its own, and returns the report if it passes.

    kernel: any callable, or a SPEC such as "plugin:libmine.so", or a list or a dict of several.
    op: a function with @assay.op, or a shipped op's name. By default, the kernel's name.
    reference, example: in place of `op`, a PyTorch function and example arguments for it.
    dtypes: such as ["f32", torch.bfloat16]. By default, all of the op's.
    grad: also check the gradients, through autograd.
    time, cases: when to stop. By default, after 10 seconds.
    flags: any other flag of `assay fuzz`, such as contiguous=True or where="d <= 4096".

    Raises Failure if the kernel is wrong, Inconclusive if too little was proved, and UsageError.
    """
    __tracebackhide__ = True
    subject = Subject(kernel, op, reference, example, sys._getframe(1))
    given = dict(
        dtypes=dtypes, grad=grad, time=time, cases=cases, seed=seed, device=device, **flags
    )
    defaults = {"time": DEFAULT_SECONDS, "fail_fast": True, **settings.current.defaults}
    if cases is not None:
        del defaults["time"]
    given = {name: value for name, value in given.items() if value is not None}
    keywords = {**defaults, **given, **settings.current.overrides}
    report = run("check", ["fuzz"], subject, keywords)
    return require_pass(report, f"\nFound with seed={report.seed}.")


def replay(
    case: str | os.PathLike[str] | Suite,
    kernel: Kernels,
    op: Op | None = None,
    *,
    reference: Function | None = None,
    example: object = None,
    **flags: Any,
) -> Report:
    """Runs a case string, a file, a corpus or a captured suite, and prints inputs and results.

    The other arguments and the exceptions are those of `check`, with the flags of `assay replay`.
    """
    __tracebackhide__ = True
    subject = Subject(kernel, op, reference, example, sys._getframe(1))
    return require_pass(run("replay", ["replay", case], subject, flags))


def bench(
    kernel: Kernels,
    op: Op | None = None,
    *,
    reference: Function | None = None,
    example: object = None,
    dtypes: object = None,
    suite: Suite | str | os.PathLike[str] | None = None,
    threads: int | str | Sequence[int | str] | None = None,
    device: object = None,
    **flags: Any,
) -> Report:
    """Times kernels beside PyTorch, on the op's workloads or on those of `suite`.

    The other arguments are those of `check`, with the flags of `assay bench`. A kernel that gives a
    wrong result gets no time on that row, and the report's verdict is then "failed".
    """
    __tracebackhide__ = True
    subject = Subject(kernel, op, reference, example, sys._getframe(1))
    keywords = dict(dtypes=dtypes, suite=suite, threads=threads, device=device, **flags)
    report = run("bench", ["bench"], subject, keywords)
    if not report.passed:
        warnings.warn(f"assay.bench {report.verdict}: {report.summary}", stacklevel=2)
    return report


def require_pass(report: Report, footer: str = "") -> Report:
    __tracebackhide__ = True
    if report.failures:
        first = report.failures[0]
        if os.environ.get("TRITON_INTERPRET") == "1" and "bf16" in first.case:
            footer += "\nTriton's interpreter truncates to bf16, so leave that dtype out under it."
        # pytest's summary shows only this line.
        headline = f"{first.kernel} is wrong on {first.case}"
        raise Failure(f"{headline}\n{report._rendered.failures}{footer}".rstrip(), report)
    if not report.passed:
        notes = report.data.get("fuzz", {}).get("notes", [])
        raise Inconclusive("\n".join([report.summary, *notes]), report)
    return report
