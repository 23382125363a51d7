"""Lets a person step through a kernel under `assay replay`."""

from __future__ import annotations

import contextlib
import os
import sys
from ctypes import c_ulong
from typing import Any

from . import system
from .channel import Channel

PR_SET_PTRACER = 0x59616D61


def attach_console(channel: Channel, stdin: int, main_process: int) -> None:
    os.dup2(stdin, 0)
    system.libc.prctl(PR_SET_PTRACER, c_ulong(main_process))

    def pause(*_: Any, **__: Any) -> None:
        import pdb

        channel.send({"debugs": True})
        # Only the terminal's foreground group may read from it.
        with contextlib.suppress(OSError):
            os.setpgid(0, os.tcgetpgrp(0))
        pdb.Pdb().set_trace(sys._getframe(1))

    if os.environ.get("PYTHONBREAKPOINT") != "0":
        sys.breakpointhook = pause
