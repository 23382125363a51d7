"""Where the assay program is. A wheel's program is first set up in the cache."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .cache import ensure_entry, entry_for
from .errors import SetupError
from .fetch import download_size, run_job

PACKAGE = Path(__file__).resolve().parents[1]
NATIVE = PACKAGE / "_native"  # Only in a wheel. scripts/wheel_hook.py fills it.


def engine_path() -> Path:
    """The assay program. In a wheel, the first call fetches its libraries."""
    if chosen := os.environ.get("ASSAY_ENGINE"):
        if not _is_program(Path(chosen)):
            raise SetupError(f"ASSAY_ENGINE is '{chosen}', which is not a program.")
        return Path(chosen).absolute()
    if NATIVE.is_dir():
        return set_up()
    built = PACKAGE.parents[1] / "build/release/bin/assay"
    if not _is_program(built):
        raise SetupError(
            f"there is no program at '{built}'. Run scripts/build, or set ASSAY_ENGINE."
        )
    return built


def read_manifest() -> Any:
    """The digest of the wheel's program, and the conda packages that hold its libraries."""
    return json.loads((NATIVE / "manifest.json").read_bytes())


def set_up(source: str | None = None) -> Path:
    """Puts the wheel's program in the cache. `source` stands in for the conda channel."""
    manifest = read_manifest()
    libraries = _ensure_libraries(manifest["packages"], source)
    packed = NATIVE / "bin/assay"

    # The program looks in $ORIGIN/../lib/assay/tool, and site-packages may be read-only, so a copy
    # goes beside a link. LD_LIBRARY_PATH would give our LibTorch to the user's interpreter too.
    def fill(folder: Path, lock: int) -> None:
        (folder / "bin").mkdir()
        shutil.copyfile(packed, folder / "bin/assay")
        (folder / "bin/assay").chmod(0o755)
        (folder / "lib/assay").mkdir(parents=True)
        (folder / "lib/assay/tool").symlink_to(f"../../../{libraries.name}")

    def is_whole(folder: Path) -> bool:
        sizes = {"bin/assay": manifest["program"]["size"]}
        return _has_files(folder, sizes) and os.path.isdir(folder / "lib/assay/tool")

    program = ensure_entry(entry_for("program", manifest), fill, is_whole) / "bin/assay"
    if not _is_program(program):
        raise SetupError(
            f"'{program}' may not be run, as on a file system that is mounted noexec. "
            "Set ASSAY_CACHE_DIR to another folder."
        )
    return program


def _ensure_libraries(packages: Any, source: str | None) -> Path:
    sizes = {name: file["size"] for p in packages for name, file in p["libraries"].items()}

    def fill(folder: Path, lock: int) -> None:
        print(
            f"assay: fetching LibTorch and other libraries ({download_size(packages)}, only once) "
            f"into {folder.parent}",
            file=sys.stderr,
            flush=True,
        )
        job = {"job": "libraries", "packages": packages, "folder": str(folder)}
        run_job("its libraries", job, source=source, lock=lock)

    # The sizes show what a cache cleaner or a power cut has done since.
    return ensure_entry(entry_for("libraries", packages), fill, lambda f: _has_files(f, sizes))


def _has_files(folder: Path, sizes: dict[str, int]) -> bool:
    try:
        return all(os.path.getsize(f"{folder}/{name}") == size for name, size in sizes.items())
    except OSError:
        return False


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
