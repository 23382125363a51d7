"""Describes the PyTorch in this process, and the libraries that it has loaded."""

from __future__ import annotations

import ctypes
import os
import platform
from dataclasses import dataclass
from pathlib import Path

OLDEST_PYTORCH = (2, 11)


@dataclass(frozen=True)
class Process:
    pytorch_version: str
    headers: Path
    # The ops are linked to these very files, so the process gets no second OpenMP or C++ library.
    libraries: tuple[Path, ...]
    # ROCm's tensors pass for CUDA tensors, but assay's CUDA kernels cannot run on them.
    rocm: bool
    # Equal for processes that can load the same build, even from different environments.
    identity: str


class SymbolInfo(ctypes.Structure):
    """Dl_info."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("file_address", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
        ("symbol_address", ctypes.c_void_p),
    )


def provider_of(symbol: str, library: str | Path) -> Path:
    """The file in which `library` or one of its dependencies defines `symbol`."""
    info = SymbolInfo()
    ctypes.CDLL(None).dladdr(ctypes.CDLL(str(library))[symbol], ctypes.byref(info))
    return Path(os.fsdecode(info.file)).resolve()


def describe_process() -> Process:
    """Raises ImportError if the ops cannot be built for this PyTorch."""
    import torch

    version = str(torch.__version__)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_PYTORCH:
        raise ImportError(
            f"assay.torch_ops needs PyTorch {'.'.join(map(str, OLDEST_PYTORCH))} or later, and "
            f"this is {version}. The rest of assay does not need these ops."
        )
    if not torch.compiled_with_cxx11_abi() or not torch.backends.openmp.is_available():  # type: ignore[no-untyped-call]
        raise ImportError(
            "assay.torch_ops needs a PyTorch that is built with OpenMP and the C++11 ABI, as pip's "
            f"and conda's are. This PyTorch {version} is not."
        )
    package = Path(torch.__file__).parent
    torch_cpu, c10 = ((package / "lib" / f).resolve() for f in ("libtorch_cpu.so", "libc10.so"))
    # conda keeps the headers and libraries outside the package, and links only to the libraries.
    folders = (package / "include", c10.parents[1] / "include")
    headers = next((folder for folder in folders if (folder / "torch/library.h").is_file()), None)
    if headers is None:
        raise ImportError(f"assay.torch_ops needs PyTorch's C++ headers, which {folders[0]} lacks.")
    libraries = (
        torch_cpu,
        c10,
        provider_of("omp_get_max_threads", torch_cpu),
        provider_of("_ZSt9terminatev", "libstdc++.so.6"),
    )
    files = [(library.name, library.stat().st_size) for library in libraries]
    system = (platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))
    identity = repr((version, torch.version.git_version, files, system))
    return Process(version, headers, libraries, torch.version.hip is not None, identity)
