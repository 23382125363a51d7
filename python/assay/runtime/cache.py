"""The cache folder. An entry in it appears whole or not at all."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .errors import SetupError


def cache_folder() -> Path:
    """The same folder as in scripts/environment.sh."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("ASSAY_CACHE_DIR") or Path(caches, "assay")).absolute()


def entry_for(name: str, contents: object) -> Path:
    """A place in the cache, which changes whenever `contents` does."""
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()
    return cache_folder() / f"{name}-{digest[:12]}"


def ensure_entry(
    entry: Path,
    fill: Callable[[Path, int], None],
    is_whole: Callable[[Path], bool] = os.path.isdir,
) -> Path:
    """Makes `entry` if need be, while other processes that want it wait.

    `fill` gets an empty folder and the descriptor of the lock. A child process that writes in the
    folder must inherit the lock, since it may outlive this one.
    """
    if is_whole(entry):
        return entry
    draft = entry.with_name(entry.name + ".partial")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{entry}.lock", "w") as lock:
            _take_lock(lock.fileno())
            if is_whole(entry):
                return entry
            try:
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                fill(draft, lock.fileno())
                shutil.rmtree(entry, ignore_errors=True)
                draft.rename(entry)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SetupError(
            f"cannot write in '{entry.parent}': {error.strerror}. "
            "Set ASSAY_CACHE_DIR to a folder of your own that has room."
        ) from None
    return entry


def _take_lock(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print("assay: waiting for another set-up to finish", file=sys.stderr, flush=True)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
