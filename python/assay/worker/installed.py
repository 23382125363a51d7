"""Tells the interpreter's installed packages from the user's own code."""

from __future__ import annotations

import functools
import sysconfig


@functools.cache
def is_installed_file(path: str) -> bool:
    is_packaged = "/site-packages/" in path or "/dist-packages/" in path
    return is_packaged or path.startswith(sysconfig.get_path("stdlib") + "/")


def file_of(module: object) -> str | None:
    # A lazy module may do anything when an attribute is read, so only its dict is looked at.
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else None


def is_installed(module: object) -> bool:
    path = file_of(module)
    return path is not None and is_installed_file(path)
