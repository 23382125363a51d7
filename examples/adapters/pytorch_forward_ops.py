"""PyTorch's CPU kernels that are checked without gradients, such as quantised products."""

from typing import Any

import torch
import torch.nn.functional as F
from pytorch_ops import visible
from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.sgd import sgd

aten = torch.ops.aten


def dense(x: Tensor) -> Tensor:
    """For an operand whose strides the kernel checks, even on a dim of size 1."""
    return x.clone(memory_format=torch.contiguous_format)


def sort(self: Tensor, dim: int, descending: bool) -> Any:
    return torch.sort(self, dim=dim, descending=descending)


def argmax(self: Tensor, dim: int) -> Tensor:
    return torch.argmax(self, dim)


def linear_gelu(self: Tensor, weight: Tensor, bias: Tensor | None, approximate: str) -> Any:
    has_kernel = {
        torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        torch.float16: torch.ops.mkldnn._is_mkldnn_fp16_supported(),
    }
    if not has_kernel.get(self.dtype, True):
        raise NotImplementedError("oneDNN has no kernel for this dtype on this CPU")
    return torch.ops.mkldnn._linear_pointwise(self, weight, bias, "gelu", [], approximate)


def scaled_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None
) -> Tensor:
    return torch._scaled_mm(
        self, mat2, dense(scale_a), dense(scale_b), bias, out_dtype=torch.bfloat16
    )


def int_mm(self: Tensor, mat2: Tensor) -> Tensor:
    return torch._int_mm(self, mat2)


def int8_linear(self: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    return torch._weight_int8pack_mm(dense(self), dense(weight), scale)


def int4_linear(self: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    codes = torch.stack((weight & 15, weight >> 4), -1).flatten(1).int()
    group_size = codes.shape[1] // scale.shape[1]
    if group_size < 32:
        raise NotImplementedError("a group must have 32 weights or more")
    # The number of outputs must be a multiple of 16.
    spare = (0, 0, 0, -len(codes) % 16)
    packed = torch._convert_weight_to_int4pack_for_cpu(F.pad(codes, spare).contiguous(), 1)
    scales_and_zeros = F.pad(F.pad(scale, spare).T[..., None], (0, 1)).contiguous()
    out = torch._weight_int4pack_mm_for_cpu(dense(self), packed, group_size, scales_and_zeros)
    return out[:, : len(codes)]


def quantize_int8_rows(self: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    x = self.float()
    scale = x.abs().amax(1).clamp(min=eps) / 127
    zeros = torch.zeros(len(x), dtype=torch.int64)
    return torch.quantize_per_channel(x, scale, zeros, 0, torch.qint8).int_repr(), scale[:, None]


def layer_norm_grad(dy: Tensor, self: Tensor, weight: Tensor, eps: float) -> Any:
    _, mean, rstd = aten.native_layer_norm(self, weight.shape, weight, None, eps)
    bias = torch.zeros_like(weight)
    return aten.native_layer_norm_backward(
        dy, self, weight.shape, mean, rstd, weight, bias, [True] * 3
    )


def flash_arguments(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> dict[str, Any]:
    """As scaled_dot_product_attention passes them, which takes this path only for dense rows."""
    mask = q.new_zeros(()).where(visible(q, k), -torch.inf) if causal else None
    query, key, value = (x if x.stride(3) == 1 else x.contiguous() for x in (q, k, v))
    return dict(query=query, key=key, value=value, attn_mask=mask, scale=scale)


def attention_with_lse(**arguments: Any) -> Any:
    return aten._scaled_dot_product_flash_attention_for_cpu(**flash_arguments(**arguments))


def attention_grad(dout: Tensor, o: Tensor, lse: Tensor, **rest: Any) -> Any:
    return aten._scaled_dot_product_flash_attention_for_cpu_backward(
        dout,
        out=o.contiguous(),
        logsumexp=lse,
        dropout_p=0.0,
        is_causal=False,
        **flash_arguments(**rest),
    )


def require_f32(param: Tensor) -> None:
    if param.dtype != torch.float32:
        raise NotImplementedError("a fused optimiser keeps its state in the parameter's dtype")


def sgd_step(param: Tensor, grad: Tensor, momentum_buffer: Tensor, **options: Any) -> None:
    require_f32(param)
    sgd([param], [grad], [momentum_buffer], fused=True, maximize=False, **options)


def adam_step(
    param: Tensor, grad: Tensor, exp_avg: Tensor, exp_avg_sq: Tensor, step: int, **options: Any
) -> None:
    require_f32(param)
    state = [exp_avg], [exp_avg_sq], list[Tensor](), [torch.tensor(step - 1.0)]
    adam([param], [grad], *state, fused=True, amsgrad=False, maximize=False, **options)


def adamw_step(**arguments: Any) -> None:
    adam_step(**arguments, decoupled_weight_decay=True)


def adagrad_step(param: Tensor, grad: Tensor, state_sum: Tensor, **options: Any) -> None:
    require_f32(param)
    steps = [torch.tensor(0.0)]
    adagrad([param], [grad], [state_sum], steps, fused=True, lr_decay=0, maximize=False, **options)
