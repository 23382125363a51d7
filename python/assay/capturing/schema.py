"""What a capture must know of an op to write its cases."""

from __future__ import annotations

from typing import Any, NamedTuple

from torch import Tensor

# An op's or a call's arguments, by name.
Arguments = dict[str, Any]


class Inexpressible(Exception):
    """No case stands for this call. The message says why."""


class Parameter(NamedTuple):
    name: str
    type: type = Tensor  # Or that of an option. `list` holds ints.
    default: Any = None
    is_optional: bool = False  # For a tensor.
    is_list: bool = False  # Of tensors.
    # Which values a tensor holds: a word of docs/declared-ops.md such as "index", or "hook", or
    # "result" for what the forward pass saves, or "codes" for quantised rows.
    content: str = ""
    bounds: tuple[float, float] | None = None
    choices: tuple[Any, ...] = ()


class Positions(NamedTuple):
    """What a tensor of indices or offsets points into."""

    limit: int
    padding: int | None = None  # A further value among indices.
    part: slice = slice(None)  # The indices that this describes.
    is_open: bool = False  # Offsets need not end at the limit.


class Schema:
    name: str
    parameters: list[Parameter]

    def check(self, arguments: Arguments) -> dict[str, list[Positions]]:
        """Raises Inexpressible if the op does not take these. Describes indices and offsets."""
        raise NotImplementedError

    def main_tensor(self, arguments: Arguments) -> Tensor:
        """The one whose shape and dtype go into a label."""
        for value in arguments.values():
            for each in value if isinstance(value, (list, tuple)) else [value]:
                if isinstance(each, Tensor):
                    return each
        raise Inexpressible("it has no tensor")
