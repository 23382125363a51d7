"""All that a capture knows of the shipped ops: their arguments, and PyTorch's names for them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .schema import Arguments, Inexpressible, Parameter, Positions, Schema
from .values import elements

# A name has one type and one default in most ops, and the others have a key of their own here. The
# tests hold these tables against `assay list`.
PARAMETERS = {
    "dims": Parameter("dim", list, []),
    "codes": Parameter("weights", is_list=True, content="codes"),
    "adagrad_eps": Parameter("eps", float, 1e-8),
    **{
        each.name: each
        for each in [
            *(Parameter(name) for name in ("self", "weight", "inputs", "grad")),
            *(Parameter(name, content="result") for name in ("output", "result")),
            Parameter("indices", content="index"),
            Parameter("offsets", is_optional=True, content="offsets"),
            Parameter("per_sample_weights", is_optional=True),
            Parameter("max_indices", is_optional=True, content="result"),
            *(Parameter(name, is_list=True) for name in ("input_group", "grad_group")),
            Parameter("weights", is_list=True),
            Parameter("state", is_list=True, content="positive"),
            Parameter("bits", int),
            Parameter("lr", float),
            Parameter("optimizer", str, "sgd"),
            *(Parameter(name, list) for name in ("table_rows", "table_widths")),
            Parameter("indices_group", is_list=True, content="index"),
            *(Parameter(name, int) for name in ("dim", "num_weights")),
            Parameter("mode", int, 0),
            Parameter("padding_idx", int, -1),
            Parameter("reduction", str, "sum"),
            *(Parameter(f"input_{x}", list) for x in ("sizes", "num_indices", "rows", "columns")),
            *(Parameter(name, bool, False) for name in ("keepdim", "sparse", "scale_grad_by_freq")),
            Parameter("include_last_offset", bool, False),
            Parameter("permute_output_dim_0_1", bool, False),
        ]
    },
}
BAGS = "include_last_offset padding_idx"
TABLES = "indices input_num_indices input_rows input_columns permute_output_dim_0_1"
POOLING = "mode per_sample_weights"
UPDATE = "table_batched_embedding_bag_update"
ARGUMENTS = {
    "embedding_bag": (
        f"weight indices offsets scale_grad_by_freq mode sparse per_sample_weights {BAGS}"
    ),
    "embedding_bag_backward": (
        "grad indices offsets num_weights scale_grad_by_freq mode per_sample_weights "
        f"{BAGS} max_indices"
    ),
    "embedding_bag_sparse_backward": (
        f"grad indices offsets num_weights mode per_sample_weights {BAGS}"
    ),
    "embedding_bag_per_sample_weights_backward": f"grad weight indices offsets {BAGS}",
    **dict.fromkeys(["sum", "mean", "amax", "amin"], "self dims keepdim"),
    **dict.fromkeys(["sum_backward", "mean_backward"], "grad input_sizes dims keepdim"),
    **dict.fromkeys(["amax_backward", "amin_backward"], "grad self result dims keepdim"),
    "broadcasted_reduce": "self dim reduction",
    "broadcasted_reduce_backward": "grad self dim reduction",
    **dict.fromkeys(["softmax", "log_softmax", "cgf_softmax"], "self dim"),
    **dict.fromkeys(["softmax_backward", "log_softmax_backward"], "grad output dim"),
    "cgf_softmax_backward": "grad output self dim",
    "batch_index_select_dim0": f"inputs {TABLES}",
    "batch_index_select_dim0_backward": f"grad {TABLES}",
    "group_index_select_dim0": "input_group indices_group",
    "group_index_select_dim0_backward": "grad_group indices_group input_rows",
    UPDATE: f"weights state grad indices offsets lr optimizer adagrad_eps {POOLING}",
    "table_batched_embedding_bag": f"weights indices offsets {POOLING}",
    "table_batched_embedding_bag_backward": (
        f"grad indices offsets table_rows table_widths {POOLING}"
    ),
    "table_batched_embedding_bag_per_sample_weights_backward": "grad weights indices offsets",
    "quantized_embedding_bag": f"codes bits indices offsets {POOLING}",
}

# Besides its own name, an op has these in `torch`, on tensors and in `torch.ops`.
OTHER_NAMES = {
    "softmax": ["special_softmax", "_softmax"],
    "log_softmax": ["special_log_softmax", "_log_softmax"],
    "embedding_bag": ["_embedding_bag", "_embedding_bag_forward_only"],
    "amax": ["max"],
    "amin": ["min"],
}
# These compute the op within their own kernels, where the model cannot put another.
FUSED_INTO = {
    "softmax": [
        "scaled_dot_product_attention",
        "flex_attention",
        "_native_multi_head_attention",
        "_transformer_encoder_layer_fwd",
    ],
    "log_softmax": ["cross_entropy_loss"],
}
MAX_MODE = 2


def blank(like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.empty(like.shape, dtype=dtype or like.dtype, device="meta")


def table_positions(arguments: Arguments) -> dict[str, list[Positions]]:
    """One pattern serves the indices of all tables, so it follows the one with the most rows."""
    rows = arguments.get("table_rows") or [len(each) for each in arguments["weights"]]
    table, offsets = rows.index(max(rows)), arguments["offsets"]
    batch, part = (len(offsets) - 1) // len(rows), slice(None)
    if (starts := elements(offsets)) is not None:
        part = slice(int(starts[table * batch]), int(starts[(table + 1) * batch]))
    return {
        "indices": [Positions(rows[table], part=part)],
        "offsets": [Positions(arguments["indices"].numel())],
    }


class ShippedOp(Schema):
    def __init__(self, name: str) -> None:
        self.name = name
        # A gradient op comes after its forward op in the table, and its name starts alike.
        self.forward = next(op for op in ARGUMENTS if f"{name}_".startswith(f"{op}_"))
        self.parameters = [PARAMETERS[each] for each in ARGUMENTS[name].split()]
        if self.forward == "cgf_softmax":
            # It approximates a softmax only on this range.
            self.parameters = [each._replace(bounds=(-1, 1)) for each in self.parameters]
        aten = [self.forward, *OTHER_NAMES.get(self.forward, [])]
        self.torch_names = {f"assay::{self.forward}", *(f"aten::{each}" for each in aten)}
        self.fused_into = FUSED_INTO.get(self.forward, [])

    def check(self, arguments: Arguments) -> dict[str, list[Positions]]:
        main = self.main_tensor(arguments)
        if main.is_floating_point() and main.element_size() == 1:
            raise Inexpressible(f"{self.name} takes no 8-bit floats")
        if self.forward == "embedding_bag":
            rows = len(arguments["weight"]) if "weight" in arguments else arguments["num_weights"]
            padding = arguments["padding_idx"]
            return {
                "indices": [Positions(rows, padding if padding >= 0 else None)],
                "offsets": [Positions(arguments["indices"].numel(), is_open=True)],
            }
        if "weights" in arguments or "table_rows" in arguments:
            return table_positions(arguments)
        if self.forward == "group_index_select_dim0":
            members = arguments.get("input_rows") or map(len, arguments.get("input_group", []))
            return {"indices_group": [Positions(rows) for rows in members]}
        if counts := arguments.get("input_num_indices"):
            # One pattern serves all tables, so it follows the one with the most lookups.
            table = counts.index(max(counts))
            part = slice(sum(counts[:table]), sum(counts[: table + 1]))
            return {"indices": [Positions(arguments["input_rows"][table], part=part)]}
        return {}

    def from_torch(self, name: str, call: Arguments, result: Any) -> Arguments | None:
        """This op's arguments, from a call of one of `torch_names`. None if it does not run."""
        if name in ("aten::max", "aten::min") and list(call) != ["self"]:
            return None
        call = dict(call)
        if name == "aten::embedding_bag" and (call.get("padding_idx") or 0) < 0:
            call["padding_idx"] += len(call["weight"])
        if (x := call.get("self")) is not None:
            is_widened = self.forward == "sum" and not (x.is_floating_point() or x.is_complex())
            if result.dtype != (torch.int64 if is_widened else x.dtype):
                # With `dtype=`, or under autocast, PyTorch casts the input first.
                if not result.is_floating_point():
                    raise Inexpressible(f"{self.forward} cannot give {result.dtype}")
                call["self"] = torch.empty_like(x, dtype=result.dtype, device="meta")
        if self.name != self.forward:
            call = self.for_gradient(call, [result] if isinstance(result, Tensor) else list(result))
        return {each.name: call.get(each.name) for each in self.parameters} if call else None

    def for_gradient(self, call: Arguments, results: list[Tensor]) -> Arguments:
        """Adds what the gradient op takes. Empty if autograd would not run that op."""
        if not any(each.requires_grad for each in results):
            return {}
        added: Arguments = dict.fromkeys(["grad", "output", "result"], blank(results[0]))
        if self.forward == "embedding_bag":
            table, factors = call["weight"], call.get("per_sample_weights")
            is_run = {
                "embedding_bag_backward": table.requires_grad and not call["sparse"],
                "embedding_bag_sparse_backward": table.requires_grad and call["sparse"],
            }.get(self.name, factors is not None and factors.requires_grad)
            if not is_run:
                return {}
            added["num_weights"] = len(table)
            if call["mode"] == MAX_MODE:
                added["max_indices"] = blank(results[0], results[-1].dtype)
        elif self.forward == "table_batched_embedding_bag":
            tables, factors = call["weights"], call.get("per_sample_weights")
            variables = [factors] if "per_sample" in self.name else tables
            if not any(each is not None and each.requires_grad for each in variables):
                return {}
            added["table_rows"] = [each.shape[0] for each in tables]
            added["table_widths"] = [each.shape[1] for each in tables]
        elif self.forward == "group_index_select_dim0":
            added["grad_group"] = [blank(each) for each in results]
            added["input_rows"] = [len(each) for each in call["input_group"]]
        elif "self" in call:
            added["input_sizes"] = call["self"].shape
        return call | added
