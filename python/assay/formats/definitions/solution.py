"""A solution's JSON file, which holds its source files."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from ...worker.errors import Unusable
from .reading import field, text_of


class Solution:
    def __init__(self, path: Path, fields: dict[str, Any]) -> None:
        self.path = path
        spec = field(fields, "spec", dict, "the solution")
        self.entry_file, _, self.function = field(spec, "entry_point", str, "'spec'").partition(
            "::"
        )
        self.function = self.function or "run"
        if not self.entry_file.endswith(".py"):
            raise Unusable(
                f"its entry point is in {self.entry_file}, and assay loads only solutions in "
                "Python or Triton. Build it in a Python file with torch.utils.cpp_extension, and "
                "name that file."
            )
        self.sources = dict(map(self.source, field(fields, "sources", list, "the solution")))
        if PurePosixPath(self.entry_file) not in self.sources:
            raise Unusable(f"its entry point is in {self.entry_file}, which 'sources' lacks.")

    def source(self, fields: Any) -> tuple[PurePosixPath, str]:
        name = PurePosixPath(field(fields, "path", str, "a source"))
        if name.is_absolute() or ".." in name.parts or not name.parts:
            raise Unusable(f"the source '{name}' lies outside the solution. Give a relative path.")
        # SOL-ExecBench lets the text stand in a file beside the JSON.
        if fields.get("content") is None:
            return name, text_of(self.path.parent / name)
        return name, field(fields, "content", str, f"the source '{name}'")

    def unpack(self) -> Path:
        """Writes the sources into the cache as a package, and returns its folder.

        Compilers read a kernel's source from its file, and a solution may import its other files.
        """
        digest = hashlib.sha256(ascii(self.sources).encode()).hexdigest()[:16]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = cache / "assay/solutions" / f"solution_{digest}"
        if folder.is_dir():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        staged = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            for name, text in self.sources.items():
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).write_text(text, encoding="utf-8")
                for package in name.parents:
                    (staged / package / "__init__.py").touch()
            staged.rename(folder)
        except OSError:
            shutil.rmtree(staged)
            # Another process may have unpacked it meanwhile.
            if not folder.is_dir():
                raise
        return folder

    def import_text(self, function: str, variable: str) -> str:
        """Source code that loads whatever the file holds by then, so that a fix is seen."""
        module = ".".join(PurePosixPath(self.entry_file).with_suffix("").parts)
        return (
            "import json, operator, pathlib, tempfile\n"
            f"solution = pathlib.Path({str(self.path)!a})\n"
            "unpacked = tempfile.TemporaryDirectory()\n"
            "package = pathlib.Path(unpacked.name, 'unpacked_solution')\n"
            "for source in json.loads(solution.read_bytes())['sources']:\n"
            "    file, text = package / source['path'], source.get('content')\n"
            "    assert package.resolve() in file.resolve().parents, source['path']\n"
            "    file.parent.mkdir(parents=True, exist_ok=True)\n"
            "    beside = solution.parent / source['path']\n"
            "    file.write_bytes(beside.read_bytes() if text is None else text.encode())\n"
            "sys.path[:0] = [unpacked.name, str(package), "
            f"str((package / {self.entry_file!a}).parent)]\n"
            f"entry = importlib.import_module({'unpacked_solution.' + module!a})\n"
            f"{variable} = operator.attrgetter({function!a})(entry)\n"
        )
