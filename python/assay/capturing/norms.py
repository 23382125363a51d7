"""rms_norm and layer_norm, which have PyTorch's names and the signatures of the catalogue."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .. import catalogue
from .declared import DeclaredOp
from .schema import Arguments, Parameter, Positions
from .shipped import ShippedOp, blank

NORMS = [f"{kind}_norm{suffix}" for kind in ("rms", "layer") for suffix in ("", "_backward")]


class ShippedNorm(ShippedOp):
    def __init__(self, name: str) -> None:
        self.name, self.forward = name, name.removesuffix("_backward")
        [entry] = (each for each in catalogue.load() if each.name == self.forward)
        self.signature = DeclaredOp(entry)
        gradient = [] if name == self.forward else [Parameter("grad_out")]
        self.parameters = [*self.signature.parameters, *gradient]
        is_layer = self.forward == "layer_norm"
        other = "native_layer_norm" if is_layer else "_fused_rms_norm"
        self.torch_names = {f"assay::{self.forward}", f"aten::{self.forward}", f"aten::{other}"}
        self.fused_into = ["_transformer_encoder_layer_fwd"] if is_layer else []

    def check(self, arguments: Arguments) -> dict[str, list[Positions]]:
        return self.signature.check(arguments)

    def from_torch(self, name: str, call: Arguments, result: Any) -> Arguments | None:
        output = result if isinstance(result, Tensor) else result[0]
        if self.name != self.forward and not output.requires_grad:
            return None
        call = {**call, "self": call.get("input", call.get("self")), "grad_out": blank(output)}
        if call["eps"] is None:
            call["eps"] = torch.finfo(torch.promote_types(output.dtype, torch.float32)).eps
        # Under autocast, PyTorch casts the inputs first.
        is_cast = call["self"].dtype != output.dtype
        dims = len(call.get("normalized_shape", [0]))

        def as_rows(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            return (blank(x, output.dtype) if is_cast else x.detach()).flatten(-dims)

        return {each.name: as_rows(call[each.name]) for each in self.parameters}
