"""The floats that NumPy lacks. The interpreter holds them as their bits, in unsigned integers."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch
from triton.runtime.interpreter import TensorHandle, _get_np_dtype

from .call import cannot_run

TORCH_NAMES = {
    "fp64": "float64",
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
}


def is_bits(dtype: Any) -> bool:
    return str(dtype.name).startswith(("bf16", "fp8"))


def torch_dtype(dtype: Any) -> Any:
    if dtype.name not in TORCH_NAMES:
        cannot_run(f"arithmetic on {dtype.name}")
    return getattr(torch, TORCH_NAMES[dtype.name])


@functools.cache
def values_by_byte(dtype: torch.dtype) -> Any:
    return torch.arange(256, dtype=torch.uint8).view(dtype).float().numpy().copy()


def values_of(handle: Any) -> Any:
    """Its numbers, in f32 if it holds bits."""
    dtype = handle.dtype.scalar
    if not is_bits(dtype):
        return handle.data
    if dtype.name == "bf16":
        return (handle.data.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return values_by_byte(torch_dtype(dtype))[handle.data]


def rounded(values: Any, dtype: Any, toward_zero: bool) -> Any:
    """The numbers of `dtype` that `values` round to, in f64."""
    limits = torch.finfo(torch_dtype(dtype))
    values = values.astype(np.float64)
    _, exponents = np.frexp(np.maximum(np.abs(values), limits.smallest_normal))
    spacing = np.ldexp(1.0, exponents - 1 - dtype.fp_mantissa_width)
    result = (np.trunc if toward_zero else np.rint)(values / spacing) * spacing
    # A GPU's conversions to fp8 saturate, even from infinity.
    if dtype.primitive_bitwidth == 8:
        return np.clip(result, limits.min, limits.max)
    if toward_zero:
        return np.where(np.isinf(values), values, np.clip(result, limits.min, limits.max))
    return result


def handle_of(values: Any, dtype: Any, toward_zero: bool = False) -> Any:
    """`values`, rounded once to `dtype`."""
    if is_bits(dtype) or toward_zero:
        values = rounded(values, dtype, toward_zero)
    if dtype.name == "bf16":
        bits = values.astype(np.float32).view(np.uint32) >> np.uint32(16)
        return TensorHandle(bits.astype(np.uint16), dtype)
    if is_bits(dtype):
        exact = torch.from_numpy(values.astype(np.float32)).to(torch_dtype(dtype))
        return TensorHandle(exact.view(torch.uint8).numpy(), dtype)
    return TensorHandle(values.astype(_get_np_dtype(dtype), copy=False), dtype)
