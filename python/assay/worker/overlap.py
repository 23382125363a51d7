"""A second call that runs at the same time as the judged one."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

# By default a thread keeps the interpreter for 5 ms, which is longer than most calls.
SWITCH_SECONDS = 1e-6


@contextlib.contextmanager
def repeating(call: Callable[[], Any], set_up: Callable[[], None] | None) -> Iterator[None]:
    """Repeats `call` on another thread while the block runs, and raises what it raised."""
    has_started, is_over = threading.Event(), threading.Event()

    def repeat() -> None:
        has_started.set()
        while not is_over.is_set():
            call()

    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    with ThreadPoolExecutor(1, initializer=set_up) as pool:
        other = pool.submit(repeat)
        has_started.wait()
        try:
            yield
        finally:
            is_over.set()
            sys.setswitchinterval(usual)
        other.result()
