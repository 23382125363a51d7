"""What the interpreter knows of the present call of the user's function."""

from __future__ import annotations

import os
import re
import sys
import traceback
from types import FrameType, TracebackType
from typing import Any, NoReturn

from ..errors import Declined

# A step is a program, a turn of a `for` loop, or this many elements loaded or stored.
ELEMENTS_IN_STEP = 8192
MOST_STEPS = 1000
# What torch and Triton say when they are asked for a GPU, and the usual check in a wrapper.
NEEDS_GPU = (
    r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|Expected a cuda device|0 active drivers"
    r"|^\s*assert .*(\.is_cuda|device\.type == .cuda.)"
)


class Call:
    """A context manager, inside which it is `Call.current`."""

    current: Call

    def __init__(self, config: int = 0, is_limited: bool = False) -> None:
        self.config = config
        self.configs = 1  # How many values of `config` give different launches.
        self.chosen: list[str] = []  # The configs that were used.
        self.is_limited = is_limited
        self.launches = 0
        self.steps = 0.0
        self.operands: dict[int, list[tuple[str, Any]]] = {}  # By the address of their storage.
        self.fault: Exception | None = None

    def add_operand(self, name: str, value: Any) -> None:
        """Anything that is no tensor or list of tensors is ignored."""
        if isinstance(value, list):
            for number, member in enumerate(value):
                self.add_operand(f"{name}[{number}]", member)
        elif hasattr(value, "untyped_storage") and value.numel() > 0:
            address = value.untyped_storage().data_ptr()
            self.operands.setdefault(address, []).append((name, value))

    def spend(self, steps: float) -> None:
        self.steps += steps
        if self.is_limited and self.steps > MOST_STEPS:
            self.stop(Declined("too slow in Triton's interpreter, unless --tier is given"))

    def describe_configs(self) -> dict[str, Any]:
        return {"configs": self.configs, "config": " and ".join(dict.fromkeys(self.chosen))}

    def stop(self, fault: Exception) -> NoReturn:
        """Ends the call with `fault`, even if the user's code catches it."""
        self.fault = self.fault or fault
        raise fault

    def __enter__(self) -> Call:
        Call.current = self
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, frames: TracebackType | None
    ) -> None:
        Call.current = Call()
        self.operands.clear()
        if self.fault is not None:
            raise self.fault


Call.current = Call()


def kernel_line(frames: list[tuple[FrameType, int]] | None = None) -> str:
    """The file and line of the innermost frame of the user's. `frames` start at the innermost."""
    for frame, line in frames or traceback.walk_stack(sys._getframe()):
        if not re.match(r"(triton|numpy|assay\.worker)\.", str(frame.f_globals.get("__name__"))):
            return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{line}"
    return "the kernel"


def cannot_run(what: str) -> NoReturn:
    Call.current.stop(Declined(f"{kernel_line()}: Triton's interpreter cannot run {what}"))


def blame_missing_gpu(error: BaseException) -> BaseException:
    """A decline in place of `error`, if that only says that the tensors are not on a GPU."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [str(error), *(frame.line or "" for frame in frames[-1:])]
    if not any(re.search(NEEDS_GPU, line) for line in lines):
        return error
    place = kernel_line(
        [
            (frame, line)
            for frame, line in reversed(list(traceback.walk_tb(error.__traceback__)))
            if not str(frame.f_globals.get("__name__")).startswith("torch.")
        ]
    )
    return Declined(f"{place} asks for a GPU, but Triton's interpreter runs on CPU tensors")
