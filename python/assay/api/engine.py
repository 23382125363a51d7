"""The assay program, kept running so that only a process's first call waits for it to load."""

from __future__ import annotations

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from .. import runtime
from ..worker import interpreter
from ..worker.channel import LENGTH, Channel
from ..worker.installed import is_installed
from . import settings
from .errors import UsageError

SECONDS_TO_STOP = 3


class Finished(NamedTuple):
    status: int
    output: str
    errors: str


def environment(interprets: bool) -> dict[str, str]:
    # pytest changes this one for each test.
    own = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    # The program's interpreters import Triton before they know of any flag.
    return {**own, interpreter.VARIABLE: "1"} if interprets else own


def spec_of(module: object) -> object:
    """Each import or reload of a module makes a new one."""
    return getattr(module, "__dict__", {}).get("__spec__")


def installed_modules() -> dict[str, object]:
    return {name: spec_of(each) for name, each in list(sys.modules.items()) if is_installed(each)}


class Engine:
    """One `assay serve`, which cli/serve.cpp implements."""

    def __init__(self, interprets: bool = False) -> None:
        try:
            # The first use downloads, with a progress bar.
            with settings.current.uncaptured():
                program = runtime.engine_path()
        except runtime.SetupError as error:
            raise UsageError(str(error)) from None
        self.environment = environment(interprets)
        self.modules = installed_modules()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the program)
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours.detach())
        with theirs:
            self.process = subprocess.Popen(
                [program, "serve", *([] if "torch" in sys.modules else ["--without-torch"])],
                stdin=theirs.fileno(),
                stdout=self.log,
                stderr=self.log,
                env={**self.environment, "ASSAY_PYTHON": sys.executable},
                # Ctrl-C is for the caller, who may go on, as a notebook does.
                start_new_session=True,
            )

    def is_usable(self, interprets: bool = False) -> bool:
        """False once its interpreters may hold other modules than a new import would give."""
        is_reloaded = any(
            spec_of(sys.modules[name]) is not spec
            for name, spec in self.modules.items()
            if name in sys.modules
        )
        self.modules.update(installed_modules())
        # Libraries read variables such as TRITON_INTERPRET when they are imported.
        is_same = self.environment == environment(interprets)
        return self.process.poll() is None and is_same and not is_reloaded

    def run(self, arguments: list[str], scratch: Path) -> Finished:
        files = [scratch / "stdout", scratch / "stderr"]
        fields = [os.fsencode(each) for each in (os.getcwd(), *map(str, files), *arguments)]
        if any(b"\0" in field for field in fields):
            raise UsageError("an argument holds a NUL character")
        try:
            request = b"".join(field + b"\0" for field in fields)
            self.channel.socket.sendall(LENGTH.pack(len(request)) + request)
            status = int(self.channel.receive_bytes())
        except (EOFError, ConnectionError):
            self.log.seek(0)
            said = self.log.read().decode(errors="replace")
            raise UsageError(f"the assay program has ended.\n{said}".strip()) from None
        return Finished(status, *(file.read_text("utf-8", "replace") for file in files))

    def stop(self) -> None:
        """Also ends a run that is under way."""
        with contextlib.suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_RDWR)
        try:
            self.process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.channel.socket.close()
        self.log.close()


_engine: Engine | None = None
_lock = threading.RLock()


def run(arguments: list[str], scratch: Path) -> Finished:
    """Runs one command line of the program. Threads take turns."""
    global _engine
    interprets = "--interpret" in arguments
    with _lock:
        if _engine is not None and not _engine.is_usable(interprets):
            stop()
        _engine = _engine or Engine(interprets)
        try:
            return _engine.run(arguments, scratch)
        except BaseException:
            stop()
            raise


@atexit.register
def stop() -> None:
    global _engine
    engine, _engine = _engine, None
    if engine is not None:
        engine.stop()


def _leave_to_parent() -> None:
    global _engine, _lock
    _engine, _lock = None, threading.RLock()


os.register_at_fork(after_in_child=_leave_to_parent)
