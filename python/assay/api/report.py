"""The result of a call."""

from __future__ import annotations

import functools
import html
import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from . import engine
from .errors import UsageError


@dataclass(frozen=True)
class Fault:
    kernel: str
    op: str
    kind: str
    """Such as "value", "memory" or "crash"."""
    message: str
    case: str
    """The shrunk case, which assay.replay takes."""
    needs: list[str]
    """Such as "only when x is misaligned"."""
    replay: str
    """The call that runs the case again."""


@dataclass(frozen=True)
class Timing:
    kernel: str
    workload: str
    threads: int
    status: str
    """Such as "timed", "wrong" or "declined"."""
    seconds: float | None
    """For one call. None if the kernel was not timed."""
    speedup: float | None
    """Over PyTorch."""


class Rendered(NamedTuple):
    text: str
    failures: str
    warnings: list[str]
    page: str


def render(runs: Mapping[str, Any], out: str | os.PathLike[str] | None, command: str) -> Rendered:
    """One report of all `runs`, each a name and its report.json. Its files go into `out`."""
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        scratch, out = Path(folder), Path(folder if out is None else out)
        arguments = ["join", f"--out={out}", f"--command={command}"]
        for number, (name, data) in enumerate(runs.items()):
            (scratch / f"{number}.json").write_text(json.dumps(data))
            arguments += ["--run", name, str(scratch / f"{number}.json")]
        done = engine.run(arguments, scratch)
        if done.status != 0:
            raise UsageError(done.errors.removeprefix("assay: ").strip())
        return Rendered(**json.loads(done.output), page=(out / "report.html").read_text("utf-8"))


class Report:
    """What one call found. Print it, show it in a notebook, or save it."""

    __module__ = "assay"

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        """All of report.json."""

    @property
    def verdict(self) -> str:
        """One of "passed", "failed" and "incomplete"."""
        return str(self.data["verdict"])

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def summary(self) -> str:
        return str(self.data["summary"])

    @property
    def warnings(self) -> list[str]:
        return self._rendered.warnings

    @property
    def cases(self) -> int:
        return int(self.data.get("fuzz", {}).get("cases", 0))

    @property
    def seed(self) -> int | None:
        return int(self.data["fuzz"]["seed"]) if "fuzz" in self.data else None

    @property
    def failures(self) -> list[Fault]:
        fuzzed = self.data.get("fuzz", {}).get("failures", [])
        timed = [
            {"needs": [], **row, **timing, **timing["finding"]}
            for row, timing in self._timings()
            if timing["status"] == "wrong"
        ]
        return [
            Fault(**{name: each[name] for name in Fault.__dataclass_fields__})
            for each in fuzzed + timed
        ]

    @property
    def timings(self) -> list[Timing]:
        """One for each kernel on each row, PyTorch's among them."""
        return [
            Timing(
                timing["kernel"],
                row["workload"],
                row["threads"],
                timing["status"],
                *(timing.get(name, {}).get("value") for name in ("seconds", "speedup")),
            )
            for row, timing in self._timings()
        ]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes report.html, report.json, report.md and junit.xml."""
        render({"run": self.data}, folder, self.data["command"])

    def _timings(self) -> list[tuple[Any, Any]]:
        rows = self.data.get("bench", {}).get("rows", [])
        return [(row, timing) for row in rows for timing in row["timings"]]

    @functools.cached_property
    def _rendered(self) -> Rendered:
        return render({"run": self.data}, None, self.data["command"])

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._rendered.text.rstrip()

    def __repr__(self) -> str:
        return f"<assay.Report {self.verdict}: {self.summary}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles apart from the notebook's.
        return (
            f'<iframe title="assay report" sandbox srcdoc="{html.escape(self._rendered.page)}" '
            'style="width: 100%; height: 36em; border: 0; resize: vertical"></iframe>'
        )
