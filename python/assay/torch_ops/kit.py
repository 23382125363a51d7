"""Finds the kit that cmake/TorchOpsKit.cmake writes, and says how to compile it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

from .process import Process

ADVICE = "Install assay-kernels, or in a checkout run `scripts/build release assay_torch_kit`."


@dataclass(frozen=True)
class Kit:
    folder: Path
    digest: str
    cuda: bool

    @staticmethod
    def read(folder: Path) -> Kit:
        try:
            return Kit(folder, **json.loads((folder / "kit.json").read_bytes()))
        except (OSError, ValueError) as error:
            raise ImportError(f"'{folder}' is damaged: {error}. {ADVICE}") from None

    def flags(self, process: Process) -> list[str]:
        """The compiler's flags that hold no path."""
        return [
            *("-std=c++20", "-O1", "-DNDEBUG", "-w", "-pipe"),
            # g++ would spend a tenth of its time on collecting garbage.
            "--param=ggc-min-heapsize=2097152",
            *("-DASSAY_FROM_KIT", "-DAT_PER_OPERATOR_HEADERS"),
            *(["-DASSAY_HAS_CUDA"] if self.cuda and not process.rocm else []),
            *("-shared", "-fPIC", "-fvisibility=hidden", "-pthread"),
            *("-Wl,--no-undefined", "-Wl,--exclude-libs,ALL"),
            # The kit's assembler may be newer than this linker. ld 2.40, for one, "relaxes" its
            # `push` of a function's address into a call of that function.
            "-Wl,--no-relax",
        ]

    def arguments(self, process: Process, output: Path) -> list[str | Path]:
        """Everything on the compiler's command line but its name."""
        include = self.folder / "include"
        return [
            *self.flags(process),
            *("-I", include, "-isystem", process.headers, "-isystem", self.folder / "others"),
            *("-o", output),
            include / "library.cpp",
            self.folder / "kernels.o",
            *process.libraries,
            # After the process's libstdc++.so, so that it adds only what that one is too old for.
            self.folder / "libstdc++.a",
            *("-ldl", "-lrt"),
        ]


def find_kit() -> Kit:
    """The kit of a wheel, or of a checkout's build."""
    package = Path(__file__).resolve().parents[1]
    builds = [package.parents[1] / "build/release"]
    if engine := os.environ.get("ASSAY_ENGINE"):
        builds.insert(0, Path(engine).resolve().parent.parent)
    folders = [package / "_native/torch_ops", *(each / "lib/assay/torch_ops" for each in builds)]
    for folder in folders:
        if os.path.isdir(folder):
            return Kit.read(folder)
    raise ImportError(f"assay.torch_ops cannot find the kernels. {ADVICE}")
