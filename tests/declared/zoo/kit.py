"""The list of right and wrong kernels for declared ops, and helpers that they share.

A right kernel reorders its reference's f32 arithmetic. A wrong kernel has one fault.
"""

from collections.abc import Callable
from typing import NamedTuple

import assay
import torch

HALVES = ("bf16", "f16")
DTYPES = ("f32", *HALVES)
TILE = 8
MAX_TILES = 8


class Kernel(NamedTuple):
    function: Callable
    name: str
    op: str
    is_right: bool
    reason: str  # Why it is wrong. Empty for a right kernel.
    grad: bool  # Check it with --grad.
    allow: tuple[str, ...]  # What it needs from --allow.
    dtypes: tuple[str, ...]  # Those in which it is right, or in which its fault shows.


KERNELS: list[Kernel] = []


def _register(op, *fields):
    def decorate(function):
        KERNELS.append(Kernel(function, function.__name__, op, *fields))
        return assay.kernel(op)(function)

    return decorate


def right(op, *, grad=False, allow=()):
    return _register(op, True, "", grad, allow, DTYPES)


def wrong(op, reason, *, grad=False, allow=(), dtypes=DTYPES):
    return _register(op, False, reason, grad, allow, dtypes)


def tiles(n):
    """Slices that cover range(n). Tiles grow with n, so that Python loops stay short."""
    size = max(TILE, -(-n // MAX_TILES))
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def without_tail(n):
    """How many of n elements a loop sees if it skips a partial tile after the first."""
    return n if n < TILE else n - n % TILE


def accumulate(terms, dtype=torch.float32):
    """Adds f32 terms in order, rounds the total to dtype after each, and returns it as f32."""
    total = 0.0
    for term in terms:
        total = (total + term).to(dtype).float()
    return total


def tiled_sum(x, dtype=torch.float32):
    """Sums the last dim tile by tile into an accumulator of dtype, and keeps that dim."""
    return accumulate((x[..., t].sum(-1, keepdim=True) for t in tiles(x.shape[-1])), dtype)


def tiled_matmul(a, b, dtype=torch.float32):
    """Multiplies tile by tile along K into an accumulator of dtype."""
    return accumulate((a[..., t].float() @ b[..., t, :].float() for t in tiles(b.shape[-2])), dtype)


def as_rows(x):
    """x as an f32 matrix, with the leading dims merged."""
    return x.float().reshape(-1, x.shape[-1])


def add_bias(x, bias):
    return x if bias is None else x + bias.float()


def drop_bits(x, count):
    """Clears the lowest bits of each f32."""
    return (x.float().contiguous().view(torch.int32) & -(1 << count)).view(torch.float32)


def truncate(x, dtype):
    """Casts f32 to dtype, rounding normal numbers towards zero."""
    return drop_bits(x, {torch.float32: 0, torch.bfloat16: 16, torch.float16: 13}[dtype]).to(dtype)


class HandWritten(torch.autograd.Function):
    """apply(forward, backward, *inputs) calls forward(*inputs).

    Its gradients are backward(dy, *inputs), which returns one for each input.
    """

    @staticmethod
    def forward(ctx, forward, backward, *inputs):
        ctx.gradients = backward
        ctx.save_for_backward(*inputs)
        return forward(*inputs)

    @staticmethod
    def backward(ctx, dy):
        inputs = ctx.saved_tensors
        wanted = zip(ctx.gradients(dy, *inputs), inputs, ctx.needs_input_grad[2:], strict=True)
        return None, None, *(dx.to(x.dtype) if needed else None for dx, x, needed in wanted)
