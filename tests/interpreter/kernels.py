"""Triton kernels for test_commands.py, and the op that they implement."""

import assay
import torch
import triton
import triton.language as tl
from triton.language.extra.libdevice import tanh


@assay.op("x[m, n], scale: float = 0.3 -> out[m, n]", bench=[dict(m=2, n=8)])
def scaled_tanh(x, scale):
    return (torch.tanh(x.float()) * scale).to(x.dtype)


@triton.jit
def rows(x_ptr, out_ptr, n, scale, BLOCK: tl.constexpr, OVERRUN: tl.constexpr = 0):
    at = tl.program_id(0) * n + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, tl.arange(0, BLOCK) < n + OVERRUN)
    tl.store(out_ptr + at, tanh(x.to(tl.float32)) * scale.to(tl.float32), tl.arange(0, BLOCK) < n)


def launch(kernel, x, scale, **options):
    x = x.contiguous()
    out = torch.empty_like(x)
    kernel[(len(x),)](x, out, x.shape[1], scale, **options)
    return out


def right(x, scale):
    return launch(rows, x, scale, BLOCK=triton.next_power_of_2(x.shape[1]))


def overruns(x, scale):
    return launch(rows, x, scale, BLOCK=triton.next_power_of_2(x.shape[1] + 1), OVERRUN=1)


tuned_rows = triton.autotune([triton.Config({"BLOCK": n}) for n in (8, 2, 4)], key=["n"])(rows)


def has_a_short_config(x, scale):
    return launch(tuned_rows, x, scale)


def asks_for_a_gpu(x, scale):
    assert x.is_cuda
    return right(x, scale)


def falls_back(x, scale):
    return overruns(x, scale) if x.is_cuda else scaled_tanh(x, scale)
