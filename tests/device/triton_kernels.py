"""Triton kernels for the op of examples/rms_norm.py, which scripts/check-gpu runs.

As a program, this compiles them for an H100, and needs no GPU.
"""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["d"])
def rows(x_ptr, weight_ptr, out_ptr, d, eps, FAULT: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * d
    squares = tl.zeros([1024], tl.float32)
    for first in range(0, d, 1024):
        columns = first + tl.arange(0, 1024)
        x = tl.load(x_ptr + start + columns, mask=columns < d, other=0.0).to(tl.float32)
        squares += x * x
    mean = tl.sum(squares) / d
    scale = 1 / (tl.sqrt(mean) + eps) if FAULT == "late_eps" else tl.rsqrt(mean + eps)
    for first in range(0, d, 1024):
        columns = first + tl.arange(0, 1024)
        x = tl.load(x_ptr + start + columns, mask=columns < d, other=0.0).to(tl.float32)
        weight = tl.load(weight_ptr + columns, mask=columns < d, other=0.0).to(tl.float32)
        end = d + 1 if FAULT == "overruns" else d
        tl.store(out_ptr + start + columns, x * scale * weight, mask=columns < end)


def launch(x, weight, eps, fault):
    x, weight = x.contiguous(), weight.contiguous()
    out = torch.empty_like(x)
    if x.numel() > 0:
        rows[(x.numel() // x.shape[-1],)](x, weight, out, x.shape[-1], eps, FAULT=fault)
    return out


def right(x, weight, eps):
    return launch(x, weight, eps, "none")


def late_eps(x, weight, eps):
    return launch(x, weight, eps, "late_eps")


def overruns(x, weight, eps):
    return launch(x, weight, eps, "overruns")


if __name__ == "__main__":
    from triton.backends.compiler import GPUTarget

    types = ["*bf16", "*bf16", "*bf16", "i32", "fp32", "constexpr"]
    signature = dict(zip(rows.arg_names, types, strict=True))
    for fault in ("none", "late_eps", "overruns"):
        source = triton.compiler.ASTSource(rows, signature, {"FAULT": fault})
        print(fault, len(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]), "bytes")
