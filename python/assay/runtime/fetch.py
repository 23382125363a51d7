"""Fetches from conda-forge, by running conda_jobs.py."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .cache import ensure_entry, entry_for
from .errors import SetupError


def fetch_environment(name: str, specs: Sequence[str]) -> Path:
    """The prefix of a conda environment in the cache, which the first call creates."""
    prefix = entry_for(name, list(specs))

    def fill(folder: Path, lock: int) -> None:
        print(f"assay: installing {' '.join(specs)} into {prefix}", file=sys.stderr, flush=True)
        packages = folder / ".packages"
        create_environment(specs, folder, packages, final_prefix=prefix, lock=lock)
        shutil.rmtree(packages)

    return ensure_entry(prefix, fill)


def create_environment(
    specs: Sequence[str],
    prefix: Path,
    packages: Path,
    final_prefix: Path | None = None,
    lock: int | None = None,
) -> None:
    """Unpacks into `packages`, and links into `prefix`, which may then move to `final_prefix`."""
    job = {
        "job": "environment",
        "specs": list(specs),
        "prefix": str(prefix),
        "final_prefix": str(final_prefix or prefix),
        "cache": str(packages),
    }
    run_job(f"the packages of {final_prefix or prefix}", job, lock=lock)


def download_size(packages: Any) -> str:
    return f"{sum(package['size'] for package in packages) / 1e6:.0f} MB"


def run_job(
    what: str, job: dict[str, Any], source: str | None = None, lock: int | None = None
) -> None:
    """Runs a job in a new process.

    py-rattler needs an event loop, and a notebook's is already running. It also leaves threads
    behind, which are unsafe in a process that forks.
    """
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("conda_jobs.py")],
        input=json.dumps({**job, "source": source or _channel()}),
        stdout=subprocess.PIPE,
        text=True,
        pass_fds=[] if lock is None else [lock],
    )
    if done.returncode != 0:
        cause = done.stdout.strip() or f"The fetch ended with status {done.returncode}."
        raise SetupError(f"could not fetch {what}. {cause}")


def _channel() -> str:
    """The channel's name, a URL, or the absolute path of a folder."""
    mirror = os.environ.get("ASSAY_CONDA_MIRROR", "").strip().removeprefix("file://")
    if not mirror:
        return "conda-forge"
    if "://" in mirror:
        return mirror
    # rattler would take any other word for the name of a public channel.
    if not os.path.isdir(mirror):
        raise SetupError(f"ASSAY_CONDA_MIRROR is '{mirror}', which is neither a URL nor a folder.")
    return os.path.abspath(mirror)
