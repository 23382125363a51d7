"""Imports what is slow to import, and then forks one server for each assay worker that asks."""

from __future__ import annotations

import contextlib
import importlib
import os
import select
import signal
import socket
import struct
import sys
import traceback
from typing import NamedTuple, NoReturn

from . import system
from .channel import Channel
from .definition_server import DefinitionServer
from .server import Server
from .user_file import UserFile

GROUP = struct.Struct("=i")


class Child(NamedTuple):
    channel: Channel
    stack_file: int


class Host:
    def __init__(self, control: socket.socket, server: Server | DefinitionServer) -> None:
        self.control = control
        self.server = server
        self.children: dict[int, Child] = {}
        self.fault_reporter = system.load_fault_reporter()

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
        message, descriptors, _, _ = socket.recv_fds(self.control, GROUP.size, 2)
        if not message:
            os._exit(0)
        child, output = Child(Channel(descriptors[0]), system.memory_file()), descriptors[1]
        process = system.fork_bound_child()
        if process == 0:
            self.become_server(child, output, *GROUP.unpack(message))
        os.close(output)
        self.children[process] = child

    def become_server(self, child: Child, output: int, group: int) -> NoReturn:
        try:
            # Whatever stops or kills the worker then does the same to this process.
            os.setpgid(0, group)
            os.dup2(output, 1)
            os.dup2(output, 2)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for other in [self.control, *(each.channel.socket for each in self.children.values())]:
                other.close()
            system.report_faults(
                self.fault_reporter, child.channel.socket.fileno(), child.stack_file
            )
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


def host_with_user_file(host: Host, file: UserFile) -> None:
    """Returns if the file's import fails or starts a thread, which no fork would survive."""
    child = system.fork_bound_child()
    if child != 0:
        os.waitpid(child, 0)
        return
    with contextlib.suppress(BaseException):
        file.load()
        if len(system.thread_ids()) == 1:
            host.run()
    os._exit(1)


def main() -> None:
    descriptor, path, arrays, purpose = sys.argv[1:]
    control = socket.socket(fileno=int(descriptor))
    control.set_inheritable(False)
    file = UserFile(path)
    is_timed = purpose == "time"
    host = Host(
        control,
        DefinitionServer(file) if purpose.startswith("define") else Server(file, arrays, is_timed),
    )
    # That entry is this archive. The package `assay` finds its other modules without it.
    del sys.path[0]
    preload(arrays, purpose)
    # A timing process starts only once, so importing ahead would save no time.
    if not is_timed:
        host_with_user_file(host, file)
    host.run()
