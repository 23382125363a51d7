"""An op of your own: a reference with a signature, and two kernels for it.

./assay check --define examples/rms_norm.py --kernel python:examples/rms_norm.py:tiled
"""

import assay
import torch
from torch import Tensor


@assay.op(
    "x[*batch, d], weight[d], eps: float = 1e-6 -> out[*batch, d]",
    bench=[dict(batch=[512], d=4096)],
)
def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    h = x.float()
    return (h * torch.rsqrt(h.square().mean(-1, keepdim=True) + eps) * weight.float()).to(x.dtype)


def tiled(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Right: it adds in another order, and divides where the reference multiplies."""
    squares = torch.stack([tile.square().sum(-1) for tile in torch.split(x.float(), 1024, -1)]).sum(
        0
    )
    norm = torch.sqrt(squares / x.shape[-1] + eps).unsqueeze(-1)
    return (x.float() / norm * weight.float()).to(x.dtype)


def late_eps(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Wrong: it adds eps after the square root. On torch.randn, assert_close passes it."""
    norm = x.float().square().mean(-1, keepdim=True).sqrt() + eps
    return (x.float() / norm * weight.float()).to(x.dtype)
