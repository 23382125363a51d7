"""The interpreter's arithmetic, where it differs from a GPU's."""

from __future__ import annotations

from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle, _get_np_dtype

from . import libdevice
from .call import cannot_run
from .floats import handle_of, is_bits, values_of

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
TF32_BITS = np.uint32(0xFFFFE000)


def integers_of(values: Any, dtype: Any) -> Any:
    """As NVIDIA's GPUs convert: NaN gives 0, and the result saturates, at 32 bits or more."""
    kind = _get_np_dtype(dtype)
    wide = np.dtype(f"{kind.kind}{max(kind.itemsize, 4)}")
    limits = np.iinfo(wide)
    values = np.maximum(np.where(np.isnan(values), 0, values).astype(np.float64), limits.min)
    is_large = values >= limits.max
    return np.where(is_large, wide.type(limits.max), values.astype(wide)).astype(kind)


def as_tf32(values: Any) -> Any:
    """Tensor cores ignore the last 13 bits of an f32."""
    return (values.view(np.uint32) & TF32_BITS).view(np.float32)


class Arithmetic(InterpreterBuilder):  # type: ignore[misc]
    def get_bf16(self, value: float) -> Any:
        return handle_of(np.array([value], np.float64), tl.bfloat16)

    def cast_impl(self, source: Any, target: Any) -> Any:
        if target.scalar.is_floating():
            return handle_of(values_of(source), target.scalar)
        if source.dtype.scalar.is_floating():
            return TensorHandle(integers_of(values_of(source), target.scalar), target.scalar)
        return super().cast_impl(source, target)

    def create_fp_to_fp(self, source: Any, target: Any, rounding: Any) -> Any:
        toward_zero = getattr(rounding, "name", None) == "RTZ"
        return handle_of(values_of(source), target.scalar, toward_zero)

    def unary_op(self, operand: Any, op: Any) -> Any:
        if is_bits(operand.dtype.scalar):
            return handle_of(op(values_of(operand)), operand.dtype.scalar)
        return super().unary_op(operand, op)

    def binary_op(self, left: Any, right: Any, op: Any) -> Any:
        if op in COMPARISONS:
            return TensorHandle(op(values_of(left), values_of(right)), tl.int1)
        if is_bits(left.dtype.scalar):
            return handle_of(op(values_of(left), values_of(right)), left.dtype.scalar)
        return super().binary_op(left, right, op)

    # Unless a kernel asks for NaN, these drop it. Some versions keep it.
    def create_minnumf(self, left: Any, right: Any) -> Any:
        return self.binary_op(left, right, np.fmin)

    def create_maxnumf(self, left: Any, right: Any) -> Any:
        return self.binary_op(left, right, np.fmax)

    def create_clampf(self, values: Any, low: Any, high: Any, nans: Any) -> Any:
        if nans == tl.PropagateNan.NONE:
            return self.create_minnumf(self.create_maxnumf(values, low), high)
        return self.create_minimumf(self.create_maximumf(values, low), high)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        if z.dtype.scalar.primitive_bitwidth > 16:
            return super().create_fma(x, y, z)
        product = values_of(x).astype(np.float64) * values_of(y)
        return handle_of(product + values_of(z), z.dtype.scalar)

    def create_dot(self, a: Any, b: Any, addend: Any, precision: Any, *_: Any) -> Any:
        left, right = values_of(a), values_of(b)
        if a.dtype.scalar.is_fp32() and precision.name == "TF32":
            left, right = as_tf32(left), as_tf32(right)
        kind = np.promote_types(addend.data.dtype, np.float32 if left.dtype.kind == "f" else "i4")
        total = np.matmul(left.astype(kind), right.astype(kind)) + addend.data
        return handle_of(total, addend.dtype.scalar)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: list[Any], result: Any, is_pure: bool
    ) -> Any:
        function = libdevice.function_for(symbol) or cannot_run(f"the function {symbol}")
        values = function(*(values_of(each).astype(np.float64) for each in operands))
        return handle_of(np.asarray(values), result.scalar)

    def create_inline_asm(self, *_: Any) -> Any:
        cannot_run("inline assembly")
