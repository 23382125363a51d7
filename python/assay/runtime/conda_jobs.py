"""The program that fetch.py runs. It reads a job from stdin, and prints the cause of a failure.

It is run by its path, so it imports nothing of assay's.
"""

from __future__ import annotations

import asyncio
import errno
import functools
import hashlib
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path
from typing import Any, BinaryIO

# Ctrl-C ends this process at once, even within rattler. The parent cleans up.
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)

import rattler
from rattler import package_streaming
from rattler.exceptions import GatewayError

STALL_SECONDS = 60
# rattler does not say why it could not connect.
NETWORK_ADVICE = (
    "Check the network, and any proxy and its certificate (SSL_CERT_FILE), then try again.\n"
    "ASSAY_CONDA_MIRROR names a mirror of conda-forge. For a machine with no network, see "
    "`assay fetch --help`."
)


class JobError(Exception):
    """Its message is all that the user sees."""


class Progress:
    """A bar on a terminal, and a line for each quarter in a log."""

    def __init__(self, label: str, total: int) -> None:
        self.label, self.total = label, total
        self.done = self.shown = 0
        self.moved_at = time.monotonic()
        self.on_terminal = sys.stderr.isatty()

    def advance(self, count: int) -> None:
        self.done += count
        self.moved_at = time.monotonic()
        share = min(self.done / self.total, 1)
        step = int(share * (100 if self.on_terminal else 4))
        if step > self.shown:
            self.shown = step
            line = f"{self.label:<11} [{'#' * int(share * 30):<30}] {share:4.0%}"
            sys.stderr.write(f"\r{line}" if self.on_terminal else f"{line}\n")
            sys.stderr.flush()

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self.on_terminal and self.shown:
            print(file=sys.stderr)


class Sink:
    """Where rattler writes a download. It would turn a failed write into a bare text."""

    def __init__(self, file: BinaryIO, progress: Progress) -> None:
        self.file, self.progress = file, progress
        self.error: OSError | None = None

    def write(self, data: bytes) -> None:
        try:
            self.file.write(data)
        except OSError as error:
            self.error = error
            raise
        self.progress.advance(len(data))


@functools.cache
def make_client() -> rattler.Client:
    try:
        return rattler.Client.default_client()
    except ValueError as error:
        raise JobError(
            f"HTTPS could not be set up ({error}). Install the system's CA certificates, or name "
            "a file of them in SSL_CERT_FILE."
        ) from None


def is_intact(archive: Path, package: Any) -> bool:
    digest = hashlib.sha256()
    with archive.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return bool(digest.hexdigest() == package["sha256"])


async def download_one(url: str, package: Any, folder: Path, progress: Progress) -> None:
    archive = folder / package["path"]
    if archive.is_file() and is_intact(archive, package):
        progress.advance(package["size"])
        return
    archive.parent.mkdir(parents=True, exist_ok=True)
    draft = archive.with_name(f"{archive.name}.partial")
    try:
        with draft.open("wb") as file:
            sink = Sink(file, progress)
            client = make_client()
            try:
                await package_streaming.download_to_writer(client, url + package["path"], sink)
            except Exception as error:
                cause = f"The download of {archive.name} failed: {error}\n{NETWORK_ADVICE}"
                raise sink.error or JobError(cause) from None
        if not is_intact(draft, package):
            raise JobError(
                f"The download of {archive.name} has the wrong SHA-256.\n{NETWORK_ADVICE}"
            )
        draft.rename(archive)
    finally:
        draft.unlink(missing_ok=True)


async def download(packages: Any, source: str, folder: Path) -> None:
    """Lays the packages out as in a channel."""
    url = rattler.Channel(source).base_url
    with Progress("downloading", sum(package["size"] for package in packages)) as progress:
        downloads = asyncio.gather(*(download_one(url, p, folder, progress) for p in packages))
        # rattler's own time limit is for a whole request, which would fail a slow line.
        while not downloads.done():
            await asyncio.wait([downloads], timeout=1)
            if time.monotonic() - progress.moved_at > STALL_SECONDS:
                raise JobError(f"Nothing arrived for {STALL_SECONDS} seconds.\n{NETWORK_ADVICE}")
        await downloads


def check_folder(packages: Any, folder: Path) -> None:
    for package in packages:
        archive = folder / package["path"]
        if not (archive.is_file() and is_intact(archive, package)):
            raise JobError(
                f"'{archive}' is {'damaged' if archive.exists() else 'missing'}. "
                "Fill the folder with `assay fetch --to FOLDER`, from the same wheel as this one."
            )


def unpack(packages: Any, archives: Path, folder: Path) -> None:
    """Keeps only the libraries. Names that share a file stay links, so that it is loaded once."""
    tree = folder / ".package"
    with Progress("unpacking", sum(package["size"] for package in packages)) as progress:
        for package in packages:
            package_streaming.extract(archives / package["path"], tree)
            for name, library in package["libraries"].items():
                file = tree / library["path"]
                if name == file.name:
                    file.rename(folder / name)
                else:
                    (folder / name).symlink_to(file.name)
            shutil.rmtree(tree)
            progress.advance(package["size"])


async def fetch_libraries(packages: Any, source: str, folder: str) -> None:
    if os.path.isabs(source):
        check_folder(packages, Path(source))
        unpack(packages, Path(source), Path(folder))
    else:
        downloads = Path(folder, ".downloads")
        await download(packages, source, downloads)
        unpack(packages, downloads, Path(folder))
        shutil.rmtree(downloads)


async def save_packages(packages: Any, source: str, folder: str) -> None:
    if os.path.isabs(source):
        raise JobError(f"ASSAY_CONDA_MIRROR is a folder already. Copy '{source}', or unset it.")
    await download(packages, source, Path(folder))


async def create_environment(
    specs: list[str], source: str, prefix: str, final_prefix: str, cache: str
) -> None:
    client = make_client()
    gateway = rattler.Gateway(Path(cache, "repodata"), client=client, show_progress=True)
    machine = rattler.VirtualPackage.detect()
    try:
        records = await rattler.solve([source], specs, gateway, virtual_packages=machine)
    except GatewayError as error:
        raise JobError(f"{error}\n{NETWORK_ADVICE}") from None
    await rattler.install(
        records, prefix, Path(cache), client=client, alternative_target_prefix=final_prefix
    )


def explain(error: Exception) -> str:
    # rattler's errors have no number, only the text.
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        if getattr(error, "errno", None) == number or f"(os error {number})" in str(error):
            return (
                f"{os.strerror(number)}. Make room and try again. ASSAY_CACHE_DIR moves the cache."
            )
    return str(error)


def main() -> int:
    job = json.load(sys.stdin)
    jobs: dict[str, Any] = {
        "libraries": fetch_libraries,
        "packages": save_packages,
        "environment": create_environment,
    }
    try:
        asyncio.run(jobs[job.pop("job")](**job))
    except Exception as error:
        print(explain(error))
        return 1
    return 0


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    # rattler's threads may call into Python while it shuts down, and crash it.
    os._exit(status)
