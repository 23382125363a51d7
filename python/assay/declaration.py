"""The decorators `assay.op` and `assay.kernel`. This imports neither torch nor NumPy."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Reference = TypeVar("Reference", bound=Callable[..., Any])

EXAMPLE = '@assay.op("x[m, n] -> out[m, n]")'


class Declaration(NamedTuple):
    name: str
    reference: Callable[..., Any]
    signature: str | None
    example: Sequence[Any] | Mapping[str, Any] | None
    where: str
    bench: list[dict[str, Any]]
    make: dict[str, Callable[..., Any]]
    grad: list[str] | None
    origin: tuple[str, int]  # The file and line of the decorator.
    is_top_level: bool = False  # It was declared outside any function.
    dtype: str | None = None  # Such as "f32": cases have other dtypes only on request.
    is_dense: bool = False  # Kernels get only contiguous, aligned operands.
    binds_by_position: bool = False  # Kernels may give their arguments any names.
    source: str = ""  # For snippets: code that sets a global of the op's name to the reference.
    problem: Mapping[str, Any] | None = None  # The plan of a KernelBench problem.
    warnings: Sequence[str] = ()  # For the report.


# Every op that this process has declared, in order.
DECLARATIONS: list[Declaration] = []
# Those of assay.catalogue, which a file does not define by importing them.
CATALOGUE: list[Declaration] = []


class Implements(NamedTuple):
    op: str = ""
    names: Mapping[str, str] = {}


def implemented_by(function: object) -> Implements:
    return Implements(*getattr(function, "_assay_implements", ()))


def kernel(op: str = "", /, **names: str) -> Callable[[Reference], Reference]:
    """Says which op the decorated function implements, and returns the function.

    op: the op's name. By default, the function's.
    names: for each argument that the op calls otherwise, the op's name, as in hidden="self".
    """
    if not all(isinstance(name, str) for name in (op, *names.values())):
        raise TypeError('assay.kernel takes names, as in @assay.kernel("rms_norm", hidden="self")')

    def mark(function: Reference) -> Reference:
        # A plain tuple, so that it can be unpickled anywhere.
        setattr(function, "_assay_implements", (op, names))  # noqa: B010
        return function

    return mark


def op(
    signature: str | None = None,
    *,
    where: str = "",
    bench: Sequence[Mapping[str, Any]] = (),
    make: Mapping[str, Callable[..., Any]] | None = None,
    grad: Sequence[str] | None = None,
    example: Sequence[Any] | Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Callable[[Reference], Reference]:
    """Declares the decorated PyTorch function as the reference of an op, and returns it as it is.

    signature: its tensors and options, such as "x[*batch, d], eps: float = 1e-6 -> out[*batch, d]".
    where: limits on its sizes and options, such as "d % 8 == 0".
    bench: the rows to time, such as [dict(batch=[4096], d=4096)].
    make: for an input that only code can make, the function that makes it.
    grad: the inputs whose gradients --grad checks. By default, all float inputs.
    example: in place of a signature, arguments from which to infer one.
    name: the op's name. By default, the function's.
    """
    if not isinstance(signature, (str, type(None))) or (signature is None) == (example is None):
        raise TypeError(
            f"assay.op needs either a signature, as in {EXAMPLE}, "
            "or example arguments, as in @assay.op(example=(x, weight))"
        )
    if not isinstance(where, (str, type(None))):
        raise TypeError('where is text, as in where="d % 8 == 0 and d <= 4096"')
    rows: list[Any] = [bench] if isinstance(bench, Mapping) else list(bench or ())
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("bench is a list of dicts, as in bench=[dict(m=4096, n=4096)]")
    if make is not None and not (isinstance(make, Mapping) and all(map(callable, make.values()))):
        raise TypeError('make maps inputs to functions, as in make={"table": block_table}')
    caller = sys._getframe(1)
    origin = (caller.f_code.co_filename, caller.f_lineno)
    is_top_level = caller.f_code.co_name == "<module>"
    is_shipped = caller.f_globals.get("__package__") == "assay.catalogue"

    def declare(reference: Reference) -> Reference:
        op_name = str(name or getattr(reference, "__name__", ""))
        if not re.fullmatch(r"[A-Za-z_]\w*", op_name, re.ASCII):
            raise TypeError(
                f"{op_name or reference!r} cannot name an op. "
                'Give assay.op a name of ASCII letters, digits and _, as in name="my_op"'
            )
        (CATALOGUE if is_shipped else DECLARATIONS).append(
            Declaration(
                op_name,
                reference,
                signature,
                example,
                where or "",
                [dict(row) for row in rows],
                dict(make or {}),
                [grad] if isinstance(grad, str) else None if grad is None else list(grad),
                origin,
                is_top_level,
            )
        )
        return reference

    return declare
