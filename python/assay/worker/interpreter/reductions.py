"""Reductions and scans in a tree, as on a GPU. The interpreter's take one element at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import ReduceOps, ScanOps, TensorHandle

from .syntax import BlockAsCondition, plain

# NumPy has these, but it would hide the roundings of a 16-bit sum.
UFUNCS = {"_sum_combine": np.add, "_elementwise_max": np.fmax, "_elementwise_min": np.fmin}


def tensor_of(data: Any, dtype: Any) -> Any:
    kind = tl.block_type(dtype, list(data.shape)) if data.shape else dtype
    return tl.tensor(TensorHandle(np.atleast_1d(data), dtype), kind)


class Combiner:
    """Applies a combine function to whole arrays, which are in the interpreter's form."""

    def __init__(self, inputs: Any, function: Any) -> None:
        self.is_single = isinstance(inputs, tl.tensor)
        self.inputs = (inputs,) if self.is_single else tuple(inputs)
        self.dtypes = [each.dtype for each in self.inputs]
        self.arrays = [each.handle.data for each in self.inputs]
        self.function = function
        is_standard = function.fn.__module__ == tl.standard.__name__
        is_wide = self.dtypes[0].primitive_bitwidth >= 32
        self.ufunc = UFUNCS.get(function.fn.__name__) if is_standard and is_wide else None

    def combine(self, earlier: list[Any], later: list[Any]) -> list[Any]:
        operands = map(tensor_of, earlier + later, self.dtypes * 2)
        results = self.function(*operands)
        results = results if isinstance(results, (tuple, tl.tuple)) else [results]
        return [
            np.broadcast_to(tl.cast(result, dtype).handle.data, earlier[0].shape)
            for result, dtype in zip(results, self.dtypes)
        ]

    def as_given(self, results: Any) -> Any:
        return results[0] if self.is_single else tuple(results)

    def tensors(self, arrays: list[Any]) -> Any:
        return self.as_given(list(map(tensor_of, arrays, self.dtypes)))


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_: Any) -> Any:
    combiner, axis, keep_dims = Combiner(input, combine_fn), plain(axis), plain(keep_dims)
    rank = combiner.arrays[0].ndim
    if axis is not None and not -rank <= axis < rank:
        raise ValueError(f"cannot reduce axis {axis} of a block with {rank} dims")
    rows = [
        each.ravel() if axis is None else np.moveaxis(each, axis, 0) for each in combiner.arrays
    ]
    if combiner.ufunc is not None:
        rows = [combiner.ufunc.reduce(rows[0], dtype=rows[0].dtype, keepdims=True)]
    try:
        # The sizes of a block are powers of two.
        while len(rows[0]) > 1:
            rows = combiner.combine([each[0::2] for each in rows], [each[1::2] for each in rows])
    except BlockAsCondition:
        one_by_one = ReduceOps(
            axis if axis is None else axis % rank, Scalars(combine_fn), keep_dims
        )
        return combiner.as_given(one_by_one.generic_reduce(combiner.inputs))
    results = [each[0, ...] for each in rows]
    if keep_dims:
        axes = tuple(range(rank)) if axis is None else axis
        results = [np.expand_dims(each, axes) for each in results]
    return combiner.tensors(results)


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_: Any) -> Any:
    combiner, axis = Combiner(input, combine_fn), plain(axis)
    order = slice(None, None, -1 if plain(reverse) else 1)
    rows = [np.moveaxis(each, axis, 0)[order] for each in combiner.arrays]
    try:
        rows = scanned(combiner, rows)
    except BlockAsCondition:
        inputs = list(map(tensor_of, rows, combiner.dtypes))
        one_by_one = ScanOps(0, Scalars(combine_fn), False).generic_scan(inputs)
        rows = [each.handle.data for each in one_by_one]
    return combiner.tensors([np.moveaxis(each[order], 0, axis).copy() for each in rows])


def scanned(combiner: Combiner, rows: list[Any]) -> list[Any]:
    if combiner.ufunc is not None:
        return [combiner.ufunc.accumulate(rows[0], dtype=rows[0].dtype)]
    distance = 1
    while distance < len(rows[0]):
        combined = combiner.combine([np.roll(each, distance, 0) for each in rows], rows)
        rows = [
            np.concatenate([old[:distance], new[distance:]]) for old, new in zip(rows, combined)
        ]
        distance *= 2
    return rows


class Scalars:
    """A combine function with an `if` on its values, as the interpreter's own loops call it."""

    def __init__(self, function: Any) -> None:
        self.fn = function
