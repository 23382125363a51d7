"""Operands as torch tensors or NumPy arrays, and any array as dense bytes."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import sys
from typing import Any, NamedTuple

from .channel import Message
from .errors import Unusable, advice_on_missing_modules

BASE_ALIGNMENT = 64
MAX_RANK = 16


def library(name: str) -> Any:
    """None if the module is not installed."""
    try:
        return sys.modules.get(name) or importlib.import_module(name)
    except ModuleNotFoundError:
        return None


class TorchArrays:
    def __init__(self, dtypes: list[str]) -> None:
        self.torch = library("torch")
        if self.torch is None:
            advice = advice_on_missing_modules()
            raise Unusable(f"torch is missing. {advice} Or ask for --arrays numpy.")
        self.dtypes = {
            name: getattr(self.torch, name) for name in dtypes if hasattr(self.torch, name)
        }
        self.sizes = {
            name: self.torch.empty(0, dtype=dtype).element_size()
            for name, dtype in self.dtypes.items()
        }

    def view(self, buffer: Any, start: int, dtype: str, sizes: Any, strides: Any) -> Any:
        """Its storage starts at the 64-byte boundary, so that misalignment is a storage offset."""
        if 0 in sizes:
            return self.torch.empty_strided(sizes, strides, dtype=self.dtypes[dtype], device="cpu")
        lead = start % BASE_ALIGNMENT
        offset = lead // self.sizes[dtype]
        count = offset + 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides))
        flat = self.torch.frombuffer(
            buffer, dtype=self.dtypes[dtype], count=count, offset=start - lead
        )
        # Detached, or a compiler would trace it as a view of `flat`.
        return flat.as_strided(sizes, strides, offset).detach()

    def scalar(self, value: float, dtype: str) -> Any:
        return self.torch.tensor(value, dtype=self.dtypes[dtype], device="cpu")


class NumpyArrays:
    def __init__(self, dtypes: list[str]) -> None:
        self.numpy = library("numpy")
        if self.numpy is None:
            raise Unusable(f"NumPy is missing. {advice_on_missing_modules()}")
        # Importing this package teaches NumPy bfloat16 and the 8-bit floats.
        library("ml_dtypes")
        self.dtypes = {}
        for name in dtypes:
            with contextlib.suppress(TypeError):
                self.dtypes[name] = self.numpy.dtype(name)

    def view(self, buffer: Any, start: int, dtype: str, sizes: Any, strides: Any) -> Any:
        in_bytes = [stride * self.dtypes[dtype].itemsize for stride in strides]
        return self.numpy.ndarray(sizes, self.dtypes[dtype], buffer, start, in_bytes)

    def scalar(self, value: float, dtype: str) -> Any:
        return self.numpy.array(value, self.dtypes[dtype])


class Dense(NamedTuple):
    """A result in the form that is sent to assay."""

    type: Message
    data: Any
    owner: Any


def dense_at(address: int, size: int, dtype: str, sizes: Any, owner: Any) -> Dense:
    if len(sizes) > MAX_RANK:
        raise Unusable(f"it returned an array of {len(sizes)} dims")
    if size > 0 and address == 0:
        raise Unusable(f"it returned a {type(owner).__name__} with no data. Convert it first.")
    data = (ctypes.c_ubyte * size).from_address(address) if size > 0 else b""
    return Dense({"dtype": dtype, "sizes": list(sizes)}, data, owner)


def dense_of_torch(tensor: Any) -> Dense:
    tensor = tensor.cpu().detach().to_dense().resolve_neg().contiguous()
    size = tensor.numel() * tensor.element_size()
    dtype = str(tensor.dtype).removeprefix("torch.")
    return dense_at(tensor.data_ptr(), size, dtype, tensor.shape, tensor)


def dense_of_numpy(array: Any) -> Dense:
    array = array.astype(array.dtype.newbyteorder("="), order="C", copy=False)
    return dense_at(array.ctypes.data, array.nbytes, array.dtype.name, array.shape, array)


def dense_of(result: Any) -> Dense:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(result, torch.Tensor):
        return dense_of_torch(result)
    numpy = library("numpy")
    has_dlpack = hasattr(result, "__dlpack__")
    protocols = ("__array__", "__array_interface__", "__array_struct__")
    if numpy is not None and any(hasattr(result, name) for name in protocols):
        try:
            return dense_of_numpy(numpy.asarray(result))
        except TypeError:
            # An array on a GPU may refuse an implicit copy to the host.
            if not has_dlpack:
                raise
    if has_dlpack and torch is not None:
        return dense_of_torch(torch.from_dlpack(result))
    if has_dlpack:
        return dense_of_numpy(numpy.from_dlpack(result))
    kind = type(result).__name__
    raise Unusable(f"it returned a {kind}, which has neither DLPack nor the array protocol")
