"""Keywords as command-line flags, and back. The program checks their names and values."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from ..worker.dtype_names import dtype_name
from .errors import UsageError

# Keywords that read better as plurals.
FLAG_OF = {"dtypes": "dtype", "index_dtypes": "index-dtype", "workloads": "workload"}
# The call's own arguments stand for these.
SET_BY_CALL = ("kernel", "define", "python", "op", "help", "config", "gdb")


def text_of(keyword: str, value: Any) -> str:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if "dtype" in keyword and not isinstance(value, str):
        return dtype_name(getattr(value, "__name__", value))
    return str(value)


def flags_of(keywords: Mapping[str, Any]) -> list[str]:
    flags = []
    for keyword, value in keywords.items():
        if keyword in SET_BY_CALL:
            raise UsageError(f"{keyword}= is only for the command line, as --{keyword}")
        flag = "--" + FLAG_OF.get(keyword, keyword).replace("_", "-")
        if value is True:
            flags.append(flag)
        elif isinstance(value, Mapping):
            flags += [f"{flag}={key}={each}" for key, each in value.items()]
        elif isinstance(value, (list, tuple, set, frozenset)):
            if not value and "dtype" in keyword:
                raise UsageError(f"{keyword}= is empty, so there is nothing to check")
            flags += [f"{flag}={text_of(keyword, each)}" for each in value]
        elif value is not None and value is not False:
            # An empty text after `=` would make the program take the next flag as the value.
            flags += [f"{flag}={text}"] if (text := text_of(keyword, value)) else []
    return flags


def with_keywords(message: str) -> str:
    """A message of the program, with `min_judged=` for `--min-judged`."""
    flag = r"(?<![\w-])--([a-z][a-z-]*)"
    return re.sub(flag, lambda found: found[1].replace("-", "_") + "=", message)


def replay_call(command: str, subject: str) -> str:
    """An `assay replay CASE --flag ...` command as Python. `subject` names the kernel and op."""
    _program, _replay, case, *words = shlex.split(command)
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            given = values.setdefault(word[2:].replace("-", "_"), [])
        else:
            given.append(word)
    keywords = [
        f"{name}={(each if len(each) > 1 else each[0]) if each else True!r}"
        for name, each in values.items()
        if name not in SET_BY_CALL
    ]
    return f"assay.replay({', '.join([repr(case), subject, *keywords])})"
