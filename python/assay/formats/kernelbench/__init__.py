"""KernelBench's problems and answers. docs/kernelbench.md describes them for users.

The worker imports this file in any interpreter, so only its functions import torch.
"""

from __future__ import annotations

import operator
from collections.abc import Container
from typing import TYPE_CHECKING, Any

from ...worker.errors import Unusable
from .source import INPUT_FUNCTIONS, Source

if TYPE_CHECKING:
    from ...declaration import Declaration
    from ...worker.function import Function
    from ...worker.user_file import UserFile
    from .answers import Announcer
    from .problem import Plan


def is_problem(names: Container[str]) -> bool:
    """From a file's globals. True for an incomplete problem too, whose error says what it lacks."""
    return sum(name in names for name in ("Model", *INPUT_FUNCTIONS)) >= 2


def declare(path: str) -> Declaration:
    from . import declaring

    return declaring.declare(path)


def globals_for_answer(plans: list[Plan]) -> dict[str, Any]:
    """KernelBench runs an answer in its problem's globals, so it need not even import torch."""
    return Source(plans[0]["path"]).stated_globals() if len(plans) == 1 else {}


def find_answer(
    file: UserFile, name: str, plans: list[Plan], setting_up: Announcer
) -> Function | None:
    """None unless `name` is a class of modules, or eager:OP or compiled:OP for the problem's own."""
    from .answers import Answer, is_model_class

    form, _, op = name.partition(":")
    if op:
        return Answer(plans[0], None, form == "compiled", setting_up)
    try:
        kind = operator.attrgetter(name)(file.load())
    except AttributeError:
        return None
    if not is_model_class(kind):
        return None
    if kind is file.given_globals.get(name):
        raise Unusable(f"the file defines no '{name}'. Only its problem does.")
    if len(plans) > 1:
        raise Unusable("several problems are defined, so say which one it answers with --op.")
    return Answer(plans[0], kind, False, setting_up)
