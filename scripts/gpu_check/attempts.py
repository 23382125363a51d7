"""Runs commands within their time, and keeps the results after each one."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .machine import Machine

#: With the start of a job and the time to stop, a step then fits in ten minutes.
STEP_SECONDS = 540
#: From SIGINT, on which assay reports what it has, to SIGKILL.
SECONDS_TO_STOP = 15
#: A rehearsal may have few cores, and does the GPU's work on them.
REHEARSAL_SLOWDOWN = 20
REHEARSAL_NOTICE = "REHEARSAL on a mock. No GPU was used, so this says nothing about one."
LOG_BYTES = 40_000


@dataclass
class Outcome:
    folder: Path
    status: int

    def text(self, name: str = "log") -> str:
        return (self.folder / name).read_text(errors="replace")

    @property
    def report(self) -> Any:
        return json.loads(self.text("assay-out/report.json"))


#: Says what is wrong, or gives "".
Judge = Callable[[Outcome], str]


def exits_with_0(outcome: Outcome) -> str:
    return f"status {outcome.status}" if outcome.status != 0 else ""


@dataclass
class Attempt:
    name: str
    seconds: float
    command: Sequence[str | Path]
    judge: Judge = exits_with_0
    variables: dict[str, str] = field(default_factory=dict)


class Runner:
    def __init__(self, machine: Machine, results: Path, seconds: float) -> None:
        self.machine = machine
        self.results = results
        self.runs = machine.build / "runs"
        self.deadline = time.monotonic() + seconds
        self.step_deadline = self.deadline
        self.lines: list[str] = []
        self.failed: list[str] = []
        self.lock = threading.Lock()

    def open(self) -> None:
        shutil.rmtree(self.runs, ignore_errors=True)
        self.runs.mkdir(parents=True)
        self.results.mkdir(parents=True, exist_ok=True)
        if self.machine.is_rehearsal:
            self.say(REHEARSAL_NOTICE)

    def close(self) -> int:
        """Gives the exit status."""
        if self.failed:
            self.say(f"These did not pass: {', '.join(self.failed)}")
        if self.machine.is_rehearsal:
            self.say(REHEARSAL_NOTICE)
        return 1 if self.failed else 0

    def stop(self) -> None:
        self.deadline = 0

    def result(self, name: str) -> Path:
        return self.results / (self.machine.choose("", "rehearsal-") + name)

    def keep(self, name: str, text: str) -> None:
        """Writes a file of the results. A remote job may bring back only a few."""
        self.result(name).write_text(self.machine.choose("", f"# {REHEARSAL_NOTICE}\n") + text)

    def say(self, line: str) -> None:
        with self.lock:
            print(line, flush=True)
            self.lines.append(f"{line}\n")
            self.result("summary.txt").write_text("".join(self.lines))

    def fail(self, name: str, verdict: str, seconds: float = 0) -> None:
        self.failed.append(name)
        self.say(f"{name:24} {seconds:4.0f} s  {verdict}")

    def run_step(self, name: str, step: Callable[[Machine, "Runner"], None]) -> None:
        if time.monotonic() >= self.deadline:
            self.fail(name, "not run: out of time")
            return
        self.step_deadline = time.monotonic() + self.scaled(STEP_SECONDS)
        try:
            step(self.machine, self)
        except Exception as error:  # Even a fault of this script must not cost the later steps.
            traceback.print_exc()
            self.fail(name, f"FAILED: {error!r}")

    def scaled(self, seconds: float) -> float:
        return seconds * self.machine.choose(1, REHEARSAL_SLOWDOWN)

    def run(self, *attempts: Attempt) -> bool:
        """Runs them side by side, and says whether all have passed."""
        with ThreadPoolExecutor(max(self.machine.cores // 2, 1)) as pool:
            verdicts = list(pool.map(self.run_one, attempts))
        self.collect()
        return all(verdicts)

    def run_one(self, attempt: Attempt) -> bool:
        start = time.monotonic()
        folder = self.runs / attempt.name
        folder.mkdir(exist_ok=True)
        try:
            status = self.execute(attempt, folder, start + self.scaled(attempt.seconds))
            problem = "" if status is None else attempt.judge(Outcome(folder, status))
            verdict = "out of time" if status is None else problem and f"FAILED: {problem}"
        except (OSError, ValueError, KeyError) as error:
            verdict = f"FAILED: {error}"
        seconds = time.monotonic() - start
        if verdict:
            self.fail(attempt.name, verdict, seconds)
        else:
            passed = self.machine.choose("passed", "rehearsed")
            self.say(f"{attempt.name:24} {seconds:4.0f} s  {passed}")
        return not verdict

    def execute(self, attempt: Attempt, folder: Path, end: float) -> int | None:
        """The exit status, or None if the time ran out."""

        def has_time() -> bool:
            return time.monotonic() < min(end, self.step_deadline, self.deadline)

        variables = {"ASSAY_PYTHON": sys.executable, "PYTHONUNBUFFERED": "1", **attempt.variables}
        with open(folder / "log", "w") as log:
            print(shlex.join(map(str, attempt.command)), file=log, flush=True)
            if not has_time():
                return None
            process = subprocess.Popen(
                attempt.command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log
            )
        while process.poll() is None and has_time():
            time.sleep(0.1)
        if process.returncode is not None:
            return process.returncode
        process.send_signal(signal.SIGINT)
        try:
            process.wait(SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            process.kill()
        return None

    def collect(self) -> None:
        logs = sorted(self.runs.glob("*/*log"), key=lambda log: log.stat().st_mtime)
        self.keep(
            "logs.txt",
            "".join(
                f"==> {log.relative_to(self.runs)} <==\n"
                + log.read_bytes()[-LOG_BYTES:].decode(errors="replace")
                for log in logs
            ),
        )
        with tarfile.open(self.result("runs.tar.gz"), "w:gz", compresslevel=6) as archive:
            archive.add(self.runs, self.machine.choose("runs", "rehearsal-runs"))
