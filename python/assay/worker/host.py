"""Imports what is slow to import, and then forks one server for each assay worker that asks."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import importlib.machinery
import os
import select
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from ..formats import file_at
from . import system
from .channel import Channel
from .debugging import attach_console
from .definition_server import DefinitionServer
from .native import Native
from .server import Server
from .user_file import UserFile
from .warm import WarmInterpreter

# The worker's process group, and assay's main process if the worker has a console.
REQUEST = struct.Struct("=ii")


class Child(NamedTuple):
    channel: Channel
    stack_file: int


class Host:
    def __init__(
        self, control: socket.socket, server: Server | DefinitionServer, native: Native
    ) -> None:
        self.control = control
        self.server = server
        self.children: dict[int, Child] = {}
        self.native = native

    def run(self) -> NoReturn:
        woken, wake = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            ready, _, _ = select.select([self.control, woken], [], [])
            if woken in ready:
                woken.recv(4096)
                self.report_endings()
            if self.control in ready:
                self.accept()

    def accept(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self.control, REQUEST.size, 3)
        if not message:
            os._exit(0)
        channel, output, stdin = descriptors
        child = Child(Channel(channel), system.memory_file())
        process = system.fork_bound_child()
        if process == 0:
            self.become_server(child, output, stdin, *REQUEST.unpack(message))
        os.close(output)
        os.close(stdin)
        self.children[process] = child

    def become_server(
        self, child: Child, output: int, stdin: int, group: int, main_process: int
    ) -> NoReturn:
        try:
            # Whatever stops or kills the worker then does the same to this process.
            os.setpgid(0, group)
            os.dup2(output, 1)
            os.dup2(output, 2)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for other in [self.control, *(each.channel.socket for each in self.children.values())]:
                other.close()
            faulthandler.enable(child.stack_file, all_threads=False)
            self.native.library.report_faults_to(child.channel.socket.fileno())
            if main_process:
                attach_console(child.channel, stdin, main_process)
            self.server.serve(child.channel)
        except (EOFError, ConnectionError):
            pass
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def report_endings(self) -> None:
        """Runs in the host, because only a parent can read a process's exit status."""
        for process in list(self.children):
            ended, status = os.waitpid(process, os.WNOHANG)
            if not ended:
                continue
            code = os.waitstatus_to_exitcode(status)
            channel, stack_file = self.children.pop(process)
            ending = {"signal": -code} if code < 0 else {"status": code}
            with contextlib.suppress(OSError), channel.socket:
                channel.send({"ended": ending, "stack": system.users_frames(stack_file)})
            os.close(stack_file)


def preload(arrays: str, purpose: str) -> None:
    """Imports modules that are safe to fork. A server reports a failed import if it needs it."""
    modules = ["numpy", "ml_dtypes" if arrays == "numpy" else "torch"]
    if purpose.startswith("define"):
        modules.append("assay.recorder")
    if purpose.endswith("differentiate"):
        modules.append("torch.fx.experimental.symbolic_shapes")
    for module in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def host_with_user_file(host: Host, file: UserFile, on_import: Callable[[], None]) -> None:
    """Returns if the file's import fails or starts a thread, which no fork would survive."""
    child = system.fork_bound_child()
    if child != 0:
        os.waitpid(child, 0)
        return
    with contextlib.suppress(BaseException):
        if isinstance(host.server, DefinitionServer):
            file.load_definitions()
        else:
            file.load()
        if len(system.thread_ids()) == 1:
            on_import()
            host.run()
    os._exit(1)


def run_host(
    native: Native,
    control: socket.socket,
    arguments: list[str],
    on_import: Callable[[], None] = lambda: None,
) -> NoReturn:
    path, arrays, purpose = arguments
    control.set_inheritable(False)
    file = file_at(path)
    is_timed = purpose == "time"
    is_definition = purpose.startswith("define")
    server = DefinitionServer(file) if is_definition else Server(file, arrays, is_timed, native)
    host = Host(control, server, native)
    preload(arrays, purpose)
    # A timing process starts only once, so importing ahead would save no time.
    if not is_timed:
        host_with_user_file(host, file, on_import)
    host.run()


def main() -> None:
    descriptor, library, *arguments = sys.argv[1:]
    control = socket.socket(fileno=int(descriptor))
    native = Native(library)
    # That entry is this archive. The package `assay` finds its other modules without it.
    del sys.path[0]
    # The archive lacks the rest of the package, such as assay.torch_ops.
    if installed := importlib.machinery.PathFinder.find_spec("assay"):
        sys.modules["assay"].__path__.extend(installed.submodule_search_locations or ())
    if arguments[-1] != "warm":
        run_host(native, control, arguments)
    _path, arrays, purpose, _warm = arguments
    if arrays == "torch":
        preload(arrays, purpose + ", differentiate")
    WarmInterpreter(control, functools.partial(run_host, native)).run()
