"""A test's failing cases, which run first the next time."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path


class SavedCases:
    """The program gets a copy as its corpus, so that a test that passes leaves no folder."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.corpus = scratch / "saved"
        self.corpus.mkdir()
        for file in folder.glob("*.case"):
            shutil.copy(file, self.corpus)

    def leave_out(self, error: str) -> bool:
        """Drops the case that `error` is about, as after a change of the op's signature."""
        unfit = [file for file in self.corpus.iterdir() if str(file) in error]
        for file in unfit:
            file.unlink()
        return bool(unfit)

    def keep_new(self, reword: Callable[[str], str]) -> None:
        for file in self.corpus.iterdir():
            if not (self.folder / file.name).exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                (self.folder / file.name).write_text(reword(file.read_text("utf-8")), "utf-8")
