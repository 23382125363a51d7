"""An interpreter that has imported torch, and forks a host for each file. See `assay serve`."""

from __future__ import annotations

import contextlib
import fcntl
import importlib
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from . import system
from .installed import is_installed

LONGEST_REQUEST = 1 << 16
# Of a file, its kind of arrays and its purpose. It calls back once the file is imported.
RunHost = Callable[[socket.socket, list[str], Callable[[], None]], NoReturn]


class WarmInterpreter:
    def __init__(self, control: socket.socket, run_host: RunHost) -> None:
        self.control = control
        self.run_host = run_host
        # Hosts name the packages that they had to import, so that the next one finds them here.
        self.imports_heard, self.imports_told = socket.socketpair(type=socket.SOCK_DGRAM)
        self.imports_told.setblocking(False)

    def run(self) -> NoReturn:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        wanted: list[str] = []
        while True:
            sockets = [self.control, self.imports_heard]
            ready, _, _ = select.select(sockets, [], [], 0 if wanted else None)
            if self.control in ready:
                self.fork_host()
            elif ready:
                wanted += self.imports_heard.recv(LONGEST_REQUEST).decode().split()
            else:
                with contextlib.suppress(Exception):
                    importlib.import_module(wanted.pop(0))

    def fork_host(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self.control, LONGEST_REQUEST, 2)
        if not message:
            os._exit(0)
        if system.fork_bound_child() == 0:
            try:
                self.become_host(os.fsdecode(message).split("\0"), *descriptors)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)

    def become_host(self, request: list[str], control: int, keep_alive: int) -> NoReturn:
        self.control.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setpgid(0, 0)
        # Linux kills this group when the run closes its end, even inside an import that hangs.
        fcntl.fcntl(keep_alive, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(keep_alive, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(keep_alive, fcntl.F_SETFL, os.O_ASYNC)
        folder, build_folder, *arguments = request
        os.chdir(folder)
        if build_folder:
            os.environ["TORCH_EXTENSIONS_DIR"] = build_folder
        importlib.invalidate_caches()
        before = set(sys.modules)
        self.run_host(socket.socket(fileno=control), arguments, lambda: self.tell_imports(before))

    def tell_imports(self, before: set[str]) -> None:
        new = [
            name
            for name, module in list(sys.modules.items())
            if name not in before and is_installed(module)
        ]
        names_in_message = 256
        with contextlib.suppress(OSError):
            for start in range(0, len(new), names_in_message):
                self.imports_told.send(" ".join(new[start : start + names_in_message]).encode())
