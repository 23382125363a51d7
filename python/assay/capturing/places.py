"""Says where in a model the running code is, from the Python stack, so the model needs no hooks."""

from __future__ import annotations

import sys
import traceback
from types import FrameType
from typing import Any

from torch.nn import Module

LIBRARIES = ("torch.", f"{__package__}.")


def receiver(frame: FrameType) -> object:
    """The first argument of the frame's function."""
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None


class Places:
    def __init__(self, model: Module | None) -> None:
        self.model = model
        # By the id of a root, which is kept so that the id stays its own.
        self.paths: dict[int, tuple[Module, dict[int, str]]] = {}

    def paths_in(self, root: Module) -> dict[int, str]:
        if id(root) not in self.paths:
            # torch.compile wraps a module in another.
            inner: Any = getattr(root, "_orig_mod", root)
            names = {}
            for path, module in inner.named_modules():
                parts = [part for part in path.split(".") if part not in ("", "_orig_mod")]
                says_little = not parts or parts[0].isdigit()
                names[id(module)] = ".".join([type(inner).__name__] * says_little + parts)
            self.paths[id(root)] = root, names
        return self.paths[id(root)][1]

    def current(self) -> str:
        """The path of the innermost module, or else the name of the innermost function."""
        # Without this frame, or a cycle would keep the callers' tensors alive.
        frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
        # Only methods, since reading a frame's locals keeps its tensors alive for longer.
        owners = (receiver(frame) for frame in frames if frame.f_code.co_varnames[:1] == ("self",))
        modules = [owner for owner in owners if isinstance(owner, Module)]
        for root in [self.model, *modules[-1:]]:
            paths = {} if root is None else self.paths_in(root)
            for module in modules:
                if id(module) in paths:
                    return paths[id(module)]
        for frame in frames:
            if not f"{frame.f_globals.get('__name__')}.".startswith(LIBRARIES):
                return "top level" if frame.f_code.co_name == "<module>" else frame.f_code.co_name
        return "autograd"
