"""Runs the machine's compiler on the kit, or a fetched one if that fails."""

from __future__ import annotations

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..runtime import SetupError, cache_folder, fetch_environment


def notify(message: str) -> None:
    print(f"assay: {message}", file=sys.stderr, flush=True)


def fetch_compiler() -> Path:
    """As in environment.yml, so the kit's libstdc++.a has all that this compiler's code calls."""
    if re.search(r"\s", str(cache_folder())):
        raise SetupError(
            f"conda-forge's g++ cannot run from '{cache_folder()}', which contains a space. "
            "Set ASSAY_CACHE_DIR to a path without one."
        )
    machine = platform.machine()
    system = "linux-64" if machine == "x86_64" else f"linux-{machine}"
    prefix = fetch_environment("compiler", [f"gxx_impl_{system}=14", f"sysroot_{system}=2.28"])
    return prefix / f"bin/{machine}-conda-linux-gnu-g++"


def problem_of(command: Sequence[str | Path], log: Path, lock: int) -> str | None:
    """Runs a compiler. If it fails, adds its messages to `log` and returns the first error."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},
            pass_fds=[lock],
        )
    except OSError as error:
        return error.strerror
    if done.returncode == 0:
        return None
    with log.open("ab") as file:
        file.write(os.fsencode(shlex.join(map(str, command))) + b"\n" + done.stdout)
    messages = done.stdout.decode(errors="replace")
    cause = re.search(r"^.*(error:|undefined reference|cannot find).*", messages, re.MULTILINE)
    return cause[0] if cause else f"exit status {done.returncode}"


def compile_ops(arguments: Sequence[str | Path], pytorch: str, log: Path, lock: int) -> None:
    log.unlink(missing_ok=True)
    own = os.environ.get("CXX", "").strip() or "g++"
    # CXX is a path, which may have spaces, or several words, as in "ccache g++".
    words = [own] if os.path.isfile(own) else own.split()
    own_problem = problem_of([*words, *arguments], log, lock)
    if own_problem is None:
        return
    notify(f"'{own}' failed ({own_problem}), so trying conda-forge's g++")
    try:
        fetched = fetch_compiler()
    except SetupError as error:
        raise SetupError(
            f"'{own}' failed ({own_problem}). CXX may name another g++, of version 11 or later.\n"
            f"Fetching a compiler failed too: {error}"
        ) from None
    if problem := problem_of([fetched, *arguments], log, lock):
        raise SetupError(
            f"{problem}\nThis version of assay may not support PyTorch {pytorch}. "
            f"All the messages are in {log}."
        )
