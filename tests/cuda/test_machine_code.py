"""What nvcc made of the kernels, which needs no GPU to check."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD

LIBRARY = BUILD / "optimized/cuda/libassay_cuda.a"
ARCHITECTURES = ["sm_80", "sm_90"]

# Only predicated loads count, which leaves out those of descriptors and partial results.
LOAD = r"@!?P\d LDG\.E\.128"
STORE = r"STG\.E\.128"

# Kernels by their mangled names, and the fewest such accesses that their vector path must have.
# Shape 0 holds one pack, and the others four. The last row of a batch may get a branch instead.
VECTOR_PATHS = [
    (r"Sweep(?!.*(Integer|Spread)).*ShapeE0|WriteValues", LOAD, 1),
    (r"Sweep(?!.*(Integer|Spread)).*ShapeE[12]|AddUpRows", LOAD, 4),
    (r"PoolBags|DotRows|GatherRows", LOAD, 7),
    (r"Sweep(?!.*Integer).*ShapeE0|PoolBags|AddUpRows|WriteValues|ClearRows", STORE, 1),
    (r"Sweep(?!.*Integer).*ShapeE[12]", STORE, 4),
    (r"GatherRows", STORE, 8),
    (r"PoolTableBags", LOAD, 3),
    (r"PoolTableBags", STORE, 1),
    (r"NormaliseRows|NormRowGradients", r"LDG\.E\.128", 4),
    (r"NormaliseRows|NormRowGradients", STORE, 1),
]

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="built without a CUDA toolkit")


@functools.cache
def dump(*flags):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(
        ["cuobjdump", *flags, LIBRARY], env=os.environ | {"PATH": path}, text=True
    )


def test_there_is_ptx_for_newer_gpus():
    ptx = dump("--list-ptx").count("sm_80.ptx")
    assert ptx > 0
    assert [dump("--list-elf").count(f"{name}.cubin") for name in ARCHITECTURES] == [ptx, ptx]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_uses_local_memory(architecture):
    usage = dump("--dump-resource-usage", "--gpu-architecture", architecture)
    kernels = re.findall(r"Function (\S+):\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", usage)
    assert len(kernels) > 100
    assert [name for name, stack, local in kernels if (stack, local) != ("0", "0")] == []


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_vector_paths_move_128_bits_at_once(architecture):
    listing = dump("--dump-sass", "--gpu-architecture", architecture)
    kernels = dict(part.split("\n", 1) for part in listing.split("Function : ")[1:])
    for names, access, fewest in VECTOR_PATHS:
        counts = {n: len(re.findall(access, kernels[n])) for n in kernels if re.search(names, n)}
        assert counts
        assert {name: count for name, count in counts.items() if count < fewest} == {}
