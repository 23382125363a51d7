"""`assay.capture`."""

from __future__ import annotations

import contextlib
import difflib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch.nn import Module

from .. import catalogue
from ..declaration import DECLARATIONS
from .binding import Binder
from .cases import case_text, title_of
from .declared import DeclaredOp
from .hints import hidden_calls, near_calls
from .norms import NORMS, ShippedNorm
from .places import Places
from .schema import Arguments, Inexpressible, Schema
from .shipped import ARGUMENTS, ShippedOp
from .suite import Suite, calls_text
from .targets import Targets
from .watching import Watcher


def find_op(op: object) -> tuple[Schema, object]:
    """The op, and its reference if it is declared."""
    if isinstance(op, str) and op in ARGUMENTS:
        return ShippedOp(op), None
    # A user's own norm hides the shipped one.
    if isinstance(op, str) and op in NORMS and all(op != each.name for each in DECLARATIONS):
        return ShippedNorm(op), None
    declarations = [*catalogue.load(), *DECLARATIONS]
    for declaration in reversed(declarations):
        if op is declaration.reference or (isinstance(op, str) and op == declaration.name):
            return DeclaredOp(declaration), declaration.reference
    if not isinstance(op, str):
        raise TypeError(
            "the first argument of assay.capture is a shipped op's name, or a function "
            f"with @assay.op, and not {getattr(op, '__name__', f'a {type(op).__name__}')}"
        )
    meant = difflib.get_close_matches(op, [*ARGUMENTS, *(each.name for each in declarations)], 1)
    advice = f"Did you mean '{meant[0]}'?" if meant else "Declare it with @assay.op."
    raise ValueError(f"there is no op '{op}'. {advice}")


class Session:
    def __init__(
        self, op: object, model: Module | None, calls: object, arguments: Mapping[str, Any]
    ) -> None:
        self.op, reference = find_op(op)
        # The op, if it is found by PyTorch's own names for it.
        self.shipped = self.op if isinstance(self.op, ShippedOp) and calls is None else None
        if self.shipped:
            self.targets = Targets(torch_names=self.shipped.torch_names)
        else:
            calls = reference if calls is None else calls
            self.targets = Targets(calls if isinstance(calls, (list, tuple, set)) else [calls])
        self.binder = Binder(self.op, arguments)
        self.places = Places(model)
        self.suite = Suite(self.op.name)
        self.passed_over = 0

    def on_call(
        self, name: str, read: Callable[[], Arguments], module: Module | None, result: Any
    ) -> None:
        place = self.places.current()
        try:
            call = self.shipped.from_torch(name, read(), result) if self.shipped else read()
            if call is None:
                self.passed_over += 1
            else:
                self.add(call, module, place)
        except Inexpressible as reason:
            self.suite.skip(str(reason), place)
        except Exception as error:
            # The model must run on, whatever it passes.
            self.suite.skip(f"its arguments cannot be read: {error!r}", place)

    def add(self, call: Arguments, module: Module | None, place: str) -> None:
        arguments, notes = self.binder.bind(call, module)
        positions = self.op.check(arguments)
        layout = case_text(self.op, arguments)
        # Only the first of equal calls has its values read, which may copy them from a device.
        case = self.suite.case_for(layout) or case_text(self.op, arguments, positions)
        self.suite.add(layout, title_of(self.op, arguments), case, place)
        for note in notes:
            self.suite.note(note)

    def explain(self, watcher: Watcher) -> None:
        shipped, suite = self.shipped, self.suite
        notes = list(
            hidden_calls(watcher, shipped.forward, shipped.fused_into)
            if shipped
            else hidden_calls(watcher, self.op.name, [])
        )
        if not suite.rows and not suite.skipped:
            if shipped and shipped.forward != shipped.name and self.passed_over:
                count = calls_text(self.passed_over)
                notes.append(f"The {count} of {shipped.forward} did not need this gradient.")
            elif not notes:
                notes.append(near_calls(watcher, [self.op.name, *self.targets.names]))
        for note in notes:
            suite.note(note)


@contextlib.contextmanager
def watching(session: Session) -> Iterator[Suite]:
    watcher = Watcher(session.targets, session.on_call)
    with watcher.watch():
        yield session.suite
    session.explain(watcher)
    if remarks := session.suite.remarks():
        warnings.warn("\n".join(remarks), stacklevel=3)


def capture(
    op: str | Callable[..., Any],
    model: Module | None = None,
    *,
    calls: object = None,
    arguments: Mapping[str, Any] | None = None,
) -> contextlib.AbstractContextManager[Suite]:
    """Records the calls of an op that this thread makes inside a `with` block, as a Suite.

    op: a shipped op's name, or a function that is declared with @assay.op.
    model: the module whose paths label the rows. By default, the outermost one that is running.
    calls: the function, module, class of modules or torch op that stands for the op, or a list of
        them. By default, PyTorch's forms of a shipped op, or the declared function itself.
    arguments: for each argument of the op that the call names otherwise, the call's name for it,
        a function of the call's arguments, or a constant. As in {"eps": "variance_epsilon"}.
    """
    if model is not None and not isinstance(model, Module):
        raise TypeError(
            f"model is a torch.nn.Module, and not a {type(model).__name__}. It may be left out"
        )
    if arguments is not None and not isinstance(arguments, Mapping):
        raise TypeError('arguments is a dict, as in arguments={"eps": "variance_epsilon"}')
    return watching(Session(op, model, calls, arguments or {}))
