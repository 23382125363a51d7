"""Error messages for the user."""

from __future__ import annotations

import re
import sys
import traceback

LIBRARIES = ("torch", "numpy", "jax", "jaxlib", "triton")
# PyTorch's C++ has no frame of its own, so its errors are known by their words.
MISSING_IN_TORCH = r"\"?[\w <>]+\"? not implemented for '|Could not run '"
OWN_PACKAGES = (
    "assay.worker",
    "assay.worker.device",
    "assay.recorder",
    "assay.formats.definitions",
    "assay.formats.kernelbench",
)
# For what Triton says when it has no GPU, and when it has one but gets a CPU tensor.
HINTS = {
    "0 active drivers": "Triton has found no GPU. To run the kernel on the CPU, add --interpret",
    "cannot be accessed from Triton": "Add --device cuda, or --interpret to run it on the CPU",
}


class Unusable(Exception):
    """An error whose message is shown without a traceback."""


class Declined(Exception):
    """A case that cannot be run, through no fault of the kernel."""


class FatalFault(Exception):
    """A failure after which this process must run no more kernels."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def describe(error: BaseException) -> str:
    """The traceback, starting at the user's code."""
    if isinstance(error, Unusable):
        return str(error)
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals.get("__package__") in OWN_PACKAGES:
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    return "\n".join([*(hint for words, hint in HINTS.items() if words in text), text])


def is_raised_by_user(error: BaseException) -> bool:
    """False if a library raised it because it lacks something that the kernel relies on."""
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_in_library = package in LIBRARIES and not frame.f_code.co_filename.endswith("torch/_ops.py")
    return not is_in_library and not re.match(MISSING_IN_TORCH, str(error))


def advice_on_missing_modules() -> str:
    return f"Install it for {sys.executable}, or name another interpreter with --python."
