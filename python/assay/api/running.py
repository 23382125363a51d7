"""Runs one call in the program, and makes its report speak of the caller's objects."""

from __future__ import annotations

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from . import engine, settings
from .errors import UsageError
from .flags import flags_of, replay_call, with_keywords
from .reducers import is_instance
from .report import Report
from .saved_cases import SavedCases
from .subject import Subject


class Wording:
    """Replaces the paths of a call's temporary files, which are gone when it returns."""

    def __init__(self, subject: Subject, shown: dict[str, str]) -> None:
        self.subject = subject
        self.shown = shown

    def of_text(self, text: str) -> str:
        for path, name in self.shown.items():
            text = text.replace(path, name)
        return text

    def of_data(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.of_text(data)
        if isinstance(data, list):
            return [self.of_data(each) for each in data]
        if not isinstance(data, dict):
            return data
        reworded = {key: self.of_data(value) for key, value in data.items()}
        if data.get("replay"):
            kernel = self.subject.kernel_code.get(reworded["kernel"], repr(data["kernel"]))
            reworded["replay"] = replay_call(data["replay"], kernel + self.subject.op_code)
        # A program that loads a temporary file could not be run later.
        for program in ("test", "snippet"):
            if data.get(program) != reworded.get(program):
                reworded[program] = ""
        return reworded


def call_text(function: str, subject: Subject, keywords: dict[str, Any]) -> str:
    kernels = ", ".join([*map(repr, subject.specs), *subject.functions])
    op = subject.op_code or (f", op={subject.op_name!r}" if subject.op_name else "")
    given = "".join(f", {name}={value!r}" for name, value in keywords.items() if value is not None)
    return f"assay.{function}({kernels}{op}{given})"


def as_file(value: Any, scratch: Path) -> Any:
    """A captured suite as its path. Anything else stays as it is."""
    if not is_instance(value, "assay.capturing", "Suite"):
        return value
    if not value.rows:
        raise UsageError(f"the captured suite is empty: {value!r}")
    value.save(scratch / "captured.suite")
    return scratch / "captured.suite"


def run(function: str, words: list[Any], subject: Subject, keywords: dict[str, Any]) -> Report:
    """`words` start the command line, and `function` is the name that the user called."""
    __tracebackhide__ = True
    keywords = {name: value for name, value in keywords.items() if value is not False}
    if keywords.get("grad"):
        subject.refuse_trainable_reference()
    out = keywords.pop("out", None)
    command = call_text(function, subject, keywords)
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        scratch = Path(folder)
        words = [str(as_file(word, scratch)) for word in words]
        keywords = {name: as_file(value, scratch) for name, value in keywords.items()}
        saved = None
        if function == "check" and settings.current.saved_cases and not keywords.get("corpus"):
            saved = SavedCases(settings.current.saved_cases / str(subject.op_name or ""), scratch)
            keywords["corpus"] = saved.corpus
        flags = flags_of(keywords)
        loading, shown = subject.write(scratch, needs_device=keywords.get("device") is not None)
        wording = Wording(subject, {**shown, str(scratch / "captured.suite"): "captured"})

        written = scratch / "out/report.json"
        while True:
            done = engine.run([*words, *loading, *flags, f"--out={written.parent}"], scratch)
            if written.exists():
                break
            if saved is None or not saved.leave_out(done.errors):
                raise UsageError(wording.of_text(error_of(done)))
        report = Report({**wording.of_data(json.loads(written.read_bytes())), "command": command})
        try:
            if saved is not None:
                saved.keep_new(wording.of_text)
        except OSError as error:
            # The failure matters more, so it is still raised.
            warnings.warn(f"assay could not save the failing case: {error}", stacklevel=3)
    if function == "replay":
        show_replay(wording, done)
    if settings.current.reports is not None:
        settings.current.reports.append((report, [*subject.specs, *subject.functions]))
    if out is not None:
        report.save(out)
    return report


def error_of(done: engine.Finished) -> str:
    _before, found, message = ("\n" + done.errors).partition("\nassay: ")
    if found:
        first, newline, rest = message.strip().partition("\n")
        return with_keywords(first) + newline + rest
    return f"the assay program ended with status {done.status}.\n{done.errors}".strip()


def show_replay(wording: Wording, done: engine.Finished) -> None:
    """The inputs, the results and what the kernel printed. The report follows them there."""
    values, _, _report = done.output.partition("\nCorrectness\n")
    print(wording.of_text(done.errors + values))
