"""Liger Kernel's Triton kernels. Give --interpret, or --device cuda.

Those at the end implement ops that this file declares, so they also need --define with it.
"""

from typing import Any

import assay
import torch
from liger_kernel import ops
from liger_kernel.ops import dyt
from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction
from liger_kernel.ops.rope import LigerStridedRopeFunction
from liger_kernel.ops.swiglu import LigerFusedGateUpSiLUMulFunction
from torch import Tensor

if not torch.cuda.is_available():
    # Its backward pass asks the device for a count of processors, and knows no CPU.
    dyt.infer_device = lambda: "npu"
    dyt.get_npu_core_count = lambda: 3

LONGEST_ROW = 65536


def require_one_block(row: int) -> None:
    if row > LONGEST_ROW:
        raise NotImplementedError("Liger checks that a row fits into one block")


def spare(x: Tensor) -> Tensor:
    """A copy for Liger to overwrite, as it does by design to save memory."""
    return x.clone()


def with_spare_gradients(*outputs: Tensor) -> tuple[Tensor, ...]:
    for output in outputs:
        if output.requires_grad:
            output.register_hook(spare)  # type: ignore[no-untyped-call]
    return outputs


def normed(x: Tensor, weight: Tensor | None, eps: float, offset: float, casting: str) -> Any:
    require_one_block(x.shape[-1])
    return ops.LigerRMSNormFunction.apply(x, weight, eps, offset, casting, False)


def rms_norm(x: Tensor, weight: Tensor | None, eps: float) -> Any:
    return normed(x, weight, eps, 0.0, "gemma")


def llama_rms_norm(x: Tensor, weight: Tensor, eps: float) -> Any:
    return normed(x, weight, eps, 0.0, "llama")


def gemma_rms_norm(x: Tensor, weight: Tensor, eps: float) -> Any:
    return normed(x, weight, eps, 1.0, "gemma")


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> Any:
    require_one_block(x.shape[-1])
    return ops.LigerFusedAddRMSNormFunction.apply(x, residual, weight, eps)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Any:
    require_one_block(x.shape[-1])
    return ops.LigerLayerNormFunction.apply(x, weight, bias, eps)


def group_norm(x: Tensor, num_groups: int, weight: Tensor, bias: Tensor, eps: float) -> Any:
    if x.dim() < 3:
        raise NotImplementedError("LigerGroupNorm checks for three dims or more")
    return ops.LigerGroupNormFunction.apply(x, weight, bias, x.shape[1], num_groups, eps)


def dynamic_tanh(x: Tensor, alpha: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    return ops.LigerDyTFunction.apply(x, alpha, weight, bias)


def squared_relu(x: Tensor) -> Any:
    require_one_block(x.shape[-1])
    return ops.LigerReLUSquaredFunction.apply(x)


def swiglu(gate: Tensor, up: Tensor) -> Any:
    require_one_block(gate.shape[-1])
    return ops.LigerSiLUMulFunction.apply(spare(gate), spare(up))


def geglu(gate: Tensor, up: Tensor, approximate: str) -> Any:
    require_one_block(gate.shape[-1])
    if approximate != "tanh":
        raise NotImplementedError("Liger has only the tanh form")
    return ops.LigerGELUMulFunction.apply(spare(gate), spare(up))


def silu_and_mul(x: Tensor) -> Any:
    require_one_block(x.shape[-1] // 2)
    return LigerFusedGateUpSiLUMulFunction.apply(x)


def softmax(x: Tensor, dim: int) -> Any:
    if x.numel() == 0 or x.dim() == 0:
        raise NotImplementedError("Liger needs a row with an element")
    return ops.LigerSoftmaxFunction.apply(x.transpose(dim, -1)).transpose(dim, -1)


def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Any:
    logits = spare(x) if x.requires_grad else x
    options = (ignore_index, z_loss, label_smoothing, reduction, softcap or None)
    return ops.LigerCrossEntropyFunction.apply(logits, target, weight, *options)[0]


def cross_entropy_rows(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Any:
    return cross_entropy(x, target, weight, ignore_index, "none", label_smoothing, softcap, z_loss)


def fused_linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float,
    z_loss: float,
) -> Any:
    options = (ignore_index, z_loss, label_smoothing, reduction, softcap or None)
    loss = ops.LigerFusedLinearCrossEntropyFunction.apply(x, weight, target, bias, None, *options)
    return loss[0].to(x.dtype)


def kl_div(x: Tensor, target: Tensor, reduction: str, log_target: bool) -> Any:
    return ops.LigerKLDivLossFunction.apply(x, target, reduction, log_target).to(x.dtype)


def jsd(x: Tensor, target: Tensor, beta: float) -> Any:
    return ops.LigerJSDFunction.apply(x, target, None, beta)


def tvd(x: Tensor, target: Tensor, reduction: str) -> Any:
    return ops.LigerTVDLossFunction.apply(x, target, None, reduction).to(x.dtype)


def embedding(x: Tensor, weight: Tensor) -> Any:
    return LigerEmbeddingFunction.apply(weight, x)


def apply_rotary_pos_emb(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    return with_spare_gradients(*ops.LigerRopeFunction.apply(spare(q), spare(k), cos, sin))


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Any:
    tokens = x.transpose(1, 2)
    return LigerStridedRopeFunction.apply(tokens, tokens.detach(), cos, sin, None, 1)[0].transpose(
        1, 2
    )


@assay.kernel("rope")
def llama4_rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Any:
    if not interleaved:
        raise NotImplementedError("Llama 4 rotates neighbours")
    tokens, turns = x.transpose(1, 2), torch.complex(cos.float(), sin.float())
    q, _ = ops.LigerLlama4RopeFunction.apply(spare(tokens), spare(tokens.detach()), turns)
    return with_spare_gradients(q)[0].transpose(1, 2)


def unit_rms(x: Tensor, eps: float) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


@assay.op(
    "x: range(-100, 100)[*batch, d], weight[3], bias[1], eps: float = 1e-6 -> out[*batch, d]",
    where=f"d <= {LONGEST_ROW}",
    name="poly_norm",
)
def poly_norm_reference(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    terms = (weight[i].float() * unit_rms(x.float() ** (3 - i), eps) for i in range(3))
    return sum(terms, bias.float()).to(x.dtype)


def poly_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Any:
    return ops.LigerPolyNormFunction.apply(x, weight, bias[0], eps, False)


@assay.op(
    "x[b, s, d], weight[d]?, scale[b, d], shift[b, d]?, eps: float = 1e-6 -> out[b, s, d]",
    where=f"d <= {LONGEST_ROW}",
    name="modulated_rms_norm",
)
def modulated_rms_norm_reference(
    x: Tensor, weight: Tensor | None, scale: Tensor, shift: Tensor | None, eps: float
) -> Tensor:
    """As in a diffusion transformer, whose steps each round."""
    out = unit_rms(x.float(), eps) * (1 if weight is None else weight.float())
    out = out.to(x.dtype).float() * (1 + scale.float()).to(x.dtype).float()[:, None]
    return (out if shift is None else out.to(x.dtype).float() + shift.float()[:, None]).to(x.dtype)


def modulated_rms_norm(
    x: Tensor, weight: Tensor | None, scale: Tensor, shift: Tensor | None, eps: float
) -> Any:
    options = (eps, 0.0, "gemma", False)
    return ops.LigerModulatedRMSNormFunction.apply(x, weight, scale, shift, *options)


@assay.op("x[*batch, d] -> out[*batch, d]", where=f"d <= {LONGEST_ROW}", name="sparsemax")
def sparsemax_reference(x: Tensor) -> Tensor:
    """The nearest probabilities. What it subtracts is the largest of the candidates."""
    h = x.float() - x.float().amax(-1, keepdim=True).detach()
    counts = torch.arange(1, x.shape[-1] + 1, device=x.device)
    candidates = (h.sort(descending=True).values.cumsum(-1) - 1) / counts
    return (h - candidates.amax(-1, keepdim=True)).relu().to(x.dtype)


def sparsemax(x: Tensor) -> Any:
    return ops.LigerSparsemaxFunction.apply(x, -1)


@assay.op(
    "q[b, h, s, 2*(t+y+x)], k[b, kv, s, 2*(t+y+x)], t: int, y: int, x: int, "
    "cos: range(-1, 1)[3, b, s, t+y+x], sin: range(-1, 1)[3, b, s, t+y+x] "
    "-> q_out[b, h, s, 2*(t+y+x)], k_out[b, kv, s, 2*(t+y+x)]",
    where="h <= 64 and kv <= h and t+y+x <= 128",
    grad=["q", "k"],
    name="mrope",
)
def mrope_reference(
    q: Tensor, k: Tensor, t: int, y: int, x: int, cos: Tensor, sin: Tensor
) -> tuple[Tensor, ...]:
    """Qwen2-VL's RoPE: the first t pairs turn by the first tables, the next y by the second."""

    def chosen(tables: Tensor) -> Tensor:
        parts = [tables[0, ..., :t], tables[1, ..., t : t + y], tables[2, ..., t + y :]]
        return torch.cat(parts, -1)[:, None].float()

    def product(half: Tensor, tables: Tensor) -> Tensor:
        return (half.float() * chosen(tables)).to(half.dtype).float()

    def turned(a: Tensor, b: Tensor) -> Tensor:
        halves = [product(a, cos) - product(b, sin), product(b, cos) + product(a, sin)]
        return torch.cat(halves, -1).to(a.dtype)

    return tuple(turned(*each.chunk(2, -1)) for each in (q, k))


def mrope(q: Tensor, k: Tensor, t: int, y: int, x: int, cos: Tensor, sin: Tensor) -> Any:
    cos, sin = cos.repeat(1, 1, 1, 2), sin.repeat(1, 1, 1, 2)
    turned = ops.LigerQwen2VLMRopeFunction.apply(spare(q), spare(k), cos, sin, [t, y, x])
    return with_spare_gradients(*turned)
