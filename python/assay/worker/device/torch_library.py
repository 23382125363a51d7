"""A shared library of torch ops, which takes the place of a user's file under `--device`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from ..errors import Unusable
from ..function import Function


class TorchLibrary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.ops: Any = torch.ops
        self.namespace = ""
        self.overloads: dict[str, str] = {}

    def load(self) -> None:
        try:
            self.ops.load_library(str(self.path))
        except OSError as error:
            raise Unusable(
                f"it cannot be loaded: {error.__cause__ or error}\nWith --device it must be built "
                f"for the PyTorch of --python, which is {torch.__version__}."
            ) from None

    def function_names(self) -> list[str]:
        """Those in the namespace of the last `find`."""
        names = torch._C._dispatch_get_all_op_names()
        return sorted(name for name in names if name.startswith(f"{self.namespace}::"))

    def find(self, name: str) -> Function | None:
        """`name` is ns::op.overload, and may leave out the overload if there is just one."""
        self.namespace = name.partition("::")[0]
        if not (names := self.function_names()):
            raise Unusable(
                f"it registers no op in '{self.namespace}::'. Use the name that it gives to "
                "TORCH_LIBRARY."
            )
        found = [name] if name in names else [each for each in names if each.startswith(f"{name}.")]
        if len(found) != 1:
            return None
        self.overloads[name] = found[0]
        op, overload = self.op_and_overload(name)
        return Function(getattr(getattr(getattr(self.ops, self.namespace), op), overload))

    def op_and_overload(self, name: str) -> tuple[str, str]:
        op, _, overload = self.overloads[name].partition("::")[2].partition(".")
        return op, overload or "default"

    def require_kernel(self, name: str, device: torch.device) -> None:
        key = torch._C._dispatch_key_for_device(device.type)
        # A back end's fallback would run the op's CPU kernel, and that is not what was asked for.
        keys = [key, f"Autograd{key}", "Autograd", "CompositeImplicitAutograd"]
        keys += ["CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"]
        has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
        if not any(has_kernel(self.overloads[name], each) for each in keys):
            raise Unusable(f"it has no {key} kernel. Register one with TORCH_LIBRARY_IMPL.")

    def import_text(self, function: str, variable: str) -> str:
        op, overload = self.op_and_overload(function)
        return (
            f"torch.ops.load_library({str(self.path)!a})\n"
            f"{variable} = torch.ops.{function.partition('::')[0]}.{op}.{overload}\n"
        )
