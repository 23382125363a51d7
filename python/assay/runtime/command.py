"""The `assay` command of the wheel. It has `fetch`, and leaves the rest to the program."""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn

from .engine import NATIVE, engine_path, read_manifest, set_up
from .errors import SetupError
from .fetch import download_size, run_job

FETCH_SUMMARY = "Fetch LibTorch now, or for a machine with no network"
FETCH_EXAMPLES = """\
Examples:
  assay fetch
  assay fetch --to packages     # on a machine with a network; then copy the folder
  assay fetch --from packages   # on the machine without one
"""


def main() -> NoReturn:
    words = sys.argv[1:]
    try:
        if words[:1] == ["fetch"]:
            fetch(words[1:])
            sys.exit(0)
        if words in ([], ["-h"], ["--help"]) and NATIVE.is_dir():
            print(help_text(), end="", file=sys.stdout if words else sys.stderr)
            sys.exit(0 if words else 2)
        run_engine(words)
    except SetupError as error:
        print(f"assay: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(
            "\nassay: the set-up was interrupted. The next call starts it again.", file=sys.stderr
        )
        sys.exit(128 + signal.SIGINT)


def help_text() -> str:
    """The program's help with one more command. The wheel stores it, so it needs no download."""
    return re.sub(
        r"^  list +",
        lambda row: f"{'  fetch':<{len(row[0])}}{FETCH_SUMMARY}\n{row[0]}",
        (NATIVE / "help.txt").read_text(),
        flags=re.MULTILINE,
    )


def fetch(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="assay fetch",
        description=f"{FETCH_SUMMARY}.\nOtherwise the first command that needs it fetches it.",
        epilog=FETCH_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    flags = parser.add_mutually_exclusive_group()
    flags.add_argument("--to", metavar="FOLDER", type=folder, help="only save the packages there")
    flags.add_argument(
        "--from", metavar="FOLDER", type=folder, dest="source", help="use what --to has saved"
    )
    options = parser.parse_args(words)
    if not NATIVE.is_dir():
        raise SetupError("this is a checkout, which has nothing to fetch. Run scripts/build.")
    if options.to:
        packages = read_manifest()["packages"]
        run_job("the packages", {"job": "packages", "packages": packages, "folder": options.to})
        print(f"Saved {download_size(packages)} in {options.to}, for `assay fetch --from FOLDER`.")
    else:
        print(f"Ready: {set_up(options.source)}")


def folder(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return str(Path(text).absolute())


def run_engine(words: list[str]) -> NoReturn:
    program = engine_path()
    os.environ["ASSAY_PYTHON"] = os.environ.get("ASSAY_PYTHON") or sys.executable
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, ["assay", *words])
    except OSError as error:
        raise SetupError(f"cannot run '{program}': {error.strerror}.") from None
