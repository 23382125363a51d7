"""What differs between a real GPU and a rehearsal on the mock."""

import functools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
T = TypeVar("T")


class SetupError(Exception):
    """Nothing more can be checked."""


@dataclass
class Machine:
    build: Path
    is_rehearsal: bool

    def choose(self, on_gpu: T, in_rehearsal: T) -> T:
        return in_rehearsal if self.is_rehearsal else on_gpu

    @property
    def assay(self) -> Path:
        return self.build / "bin" / self.choose("assay", "assay_on_mock")

    @property
    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    @functools.cached_property
    def ops(self) -> list[str]:
        """Every built-in op, with the backward ones."""
        listed = subprocess.check_output([self.assay, "list", "--json", "--config", "none"])
        return [op["name"] for op in json.loads(listed)["ops"]]
