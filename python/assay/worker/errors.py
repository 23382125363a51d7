"""Error messages for the user."""

from __future__ import annotations

import sys
import traceback

OWN_PACKAGES = ("assay.worker", "assay.recorder")


class Unusable(Exception):
    """An error whose message is shown without a traceback."""


def describe(error: BaseException) -> str:
    """The traceback, starting at the user's code."""
    if isinstance(error, Unusable):
        return str(error)
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals.get("__package__") in OWN_PACKAGES:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def advice_on_missing_modules() -> str:
    return f"Install it for {sys.executable}, or name another interpreter with --python."
