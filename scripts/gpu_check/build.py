"""Builds assay once for all the jobs on one machine."""

import filecmp
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from .attempts import Attempt, Runner
from .machine import ROOT, Machine, SetupError

#: No build reads these.
LEFT_OUT = {"build", "assay-out", "__pycache__"}
BUILD_SECONDS = 540


def files_in(folder: Path, others: Collection[Path] = ()) -> set[Path]:
    files: set[Path] = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in LEFT_OUT
            and Path(parent, name) not in others
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        files.update(Path(parent, name).relative_to(folder) for name in names if name[0] != ".")
    return {file for file in files if (folder / file).is_file()}


def mirror(source: Path, copy: Path, others: Collection[Path] = ()) -> None:
    """Copies the files whose bytes differ. A tree that is sent to a machine gets new or arbitrary
    times, by which ninja would rebuild everything or miss a change."""
    files = files_in(source, others)
    for file in files_in(copy) - files:
        (copy / file).unlink()
    for file in files:
        if not (copy / file).exists() or not filecmp.cmp(source / file, copy / file, False):
            (copy / file).parent.mkdir(parents=True, exist_ok=True)
            (copy / file).unlink(missing_ok=True)
            shutil.copy(source / file, copy / file)


def configure(machine: Machine, runner: Runner, architecture: str) -> None:
    command: list[str | Path] = [
        *("cmake", "-S", machine.build / "source", "--preset", "release", "-B", machine.build),
        "-DASSAY_BUILD_TESTS=OFF",
        f"-DASSAY_CUDA_ARCHITECTURES={architecture}",
        f"-DASSAY_BUILD_MOCK={machine.choose('OFF', 'ON')}",
        f"-DCMAKE_PREFIX_PATH={machine.build / 'dependencies'}",
        f"-DLibTorch_PYTHON={sys.executable}",
        "-DCMAKE_DISABLE_FIND_PACKAGE_dnnl=ON",
        # Boost needs the libstdc++ among the dependencies, and the linker sees the compiler's.
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined",
    ]
    stamp = machine.build / "configured"
    if stamp.exists() and stamp.read_text() == str(command):
        return
    if not runner.run(Attempt("configure", 120, command)):
        raise stopped(runner, "configure")
    stamp.write_text(str(command))


def stopped(runner: Runner, name: str) -> SetupError:
    log = (runner.runs / name / "log").read_text(errors="replace")
    return SetupError(f"{log[-4000:]}\nstopped, because {name} did not pass.")


def is_built(machine: Machine, *targets: str) -> bool:
    command: list[str | Path] = ["ninja", "-C", machine.build, "-n", *targets]
    return b"no work to do" in subprocess.run(command, capture_output=True, check=False).stdout


def build(machine: Machine, runner: Runner, dependencies: Path, architecture: str) -> None:
    mirror(ROOT, machine.build / "source", {dependencies, runner.results})
    mirror(dependencies, machine.build / "dependencies")
    configure(machine, runner, architecture)
    targets = ["assay", "assay_torch", *machine.choose([], ["assay_on_mock", "planted_on_mock"])]
    if not is_built(machine, *targets):
        jobs = os.environ.get("ASSAY_BUILD_JOBS", str(machine.cores))
        ninja: list[str | Path] = ["ninja", "-C", machine.build, "-k", "0", "-j", jobs]
        # Only one step needs the torch ops, so the others go on if those do not build.
        has_passed = runner.run(Attempt("build", BUILD_SECONDS, [*ninja, *targets]))
        if not has_passed and not is_built(machine, machine.assay.name):
            raise stopped(runner, "build")
    runner.say(subprocess.check_output([machine.assay, "--version"], text=True).strip())


def build_plugin(machine: Machine, runner: Runner, name: str, source: str) -> None:
    """With nvcc alone, as a user would."""
    tree = machine.build / "source"
    library = machine.build / f"lib/lib{name}.so"
    inputs = [tree / source, tree / "core/include/assay/plugin.h"]
    if library.exists() and all(library.stat().st_mtime > x.stat().st_mtime for x in inputs):
        return
    library.unlink(missing_ok=True)
    command: list[str | Path] = [
        *("nvcc", "-std=c++20", "-shared", "-Xcompiler", "-fPIC", "-arch=all-major"),
        *("-I", tree / "core/include", "-I", machine.build / "dependencies/include"),
        *(tree / source, "-o", library),
    ]
    runner.run(Attempt(f"build-{name}", 60, command))
