"""Hatchling's build hook. It fills assay/_native, which python/assay/runtime reads."""

from __future__ import annotations

import hashlib
import json
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

OLDEST_GLIBC = (2, 28)  # That of the sysroot in environment.yml.


def list_packages(prefix: Path, libraries: Iterable[Path]) -> list[dict[str, Any]]:
    """The packages of the environment that hold `libraries`, and where each library is in them."""
    records = [json.loads(file.read_bytes()) for file in prefix.glob("conda-meta/*.json")]
    owners = {prefix / file: record for record in records for file in record["files"]}
    packages: dict[str, dict[str, Any]] = {}
    for library in sorted(libraries):
        # A link may belong to another package than its target, as libgomp.so.1 does.
        file = library.resolve()
        if file not in owners:
            raise RuntimeError(f"the program loads {library}, which no conda package holds")
        record = owners[file]
        if not record["fn"].endswith(".conda"):
            raise RuntimeError(f"{record['fn']} is of conda's old format, which is not unpacked")
        path = f"{record['subdir']}/{record['fn']}"
        package = packages.setdefault(
            path,
            {"path": path, "sha256": record["sha256"], "size": record["size"], "libraries": {}},
        )
        place = {"path": str(file.relative_to(prefix)), "size": file.stat().st_size}
        package["libraries"] |= {file.name: place, library.name: place}
    return [packages[path] for path in sorted(packages)]


def check_glibc(readelf: str | Path, files: Iterable[Path]) -> None:
    """Refuses a binary that would not load where the wheel's tag says that it does."""
    for file in files:
        with file.open("rb") as stream:
            if stream.read(4) != b"\x7fELF":
                continue
        versions = subprocess.check_output([readelf, "--version-info", "--wide", file], text=True)
        for version in re.findall(r"Name: GLIBC_(\S+)", versions):
            # Those without a number, such as ABI_DT_RELR, are newer than ours or private.
            if not version[0].isdigit() or tuple(map(int, version.split("."))) > OLDEST_GLIBC:
                raise RuntimeError(f"{file} needs GLIBC_{version}, too new for the wheel's tag")


class NativeHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            raise RuntimeError("assay runs only on Linux")
        self.stage = tempfile.TemporaryDirectory(prefix="assay-wheel-")
        stage = Path(self.stage.name)
        command = ["bash", f"{self.root}/scripts/stage-wheel", self.stage.name, sys.executable]
        staged = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if staged.returncode != 0:
            raise SystemExit(staged.returncode)  # The script has printed the cause.
        if version == "editable":
            return  # The package then uses the checkout's build.

        prefix = Path(staged.stdout.strip()).resolve()
        libraries = list(map(Path, (stage / "libraries.txt").read_text().splitlines()))
        shipped = [file for file in stage.rglob("*") if file.is_file()]
        check_glibc(next(prefix.glob("bin/*-readelf")), shipped + libraries)
        program = (stage / "bin/assay").read_bytes()
        manifest = {
            "program": {"sha256": hashlib.sha256(program).hexdigest(), "size": len(program)},
            "packages": list_packages(prefix, libraries),
        }
        (stage / "manifest.json").write_text(json.dumps(manifest, indent=1))

        parts = [
            "bin",
            "help.txt",
            "manifest.json",
            "lib/assay/torch_ops",
            "share/doc/assay/licences",
        ]
        for part in parts:
            build_data["force_include"][str(stage / part)] = f"assay/_native/{Path(part).name}"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-manylinux_{}_{}_{}".format(*OLDEST_GLIBC, platform.machine())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
