"""What a capture found, and its text as a suite file."""

from __future__ import annotations

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

MOST_PLACES = 3


class Row(NamedTuple):
    label: str
    case: str
    places: dict[str, int]  # The number of calls from each module, by its path.

    @property
    def calls(self) -> int:
        return sum(self.places.values())


class Entry(NamedTuple):
    """Equal calls. The case has the values of the first."""

    title: str
    case: str
    places: Counter[str]


def calls_text(count: int) -> str:
    return f"{count} call{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def places_text(places: Iterable[str]) -> str:
    """Such as "encoder.{h.*.norm, head}". Paths that differ only in a layer's number are one."""
    groups: dict[str, list[list[str]]] = {}
    for place in places:
        groups.setdefault(re.sub(r"(?<![^.])\d+(?![^.])", "*", place), []).append(place.split("."))
    paths = [
        [parts[0] if len(set(parts)) == 1 else "*" for parts in zip(*group)]
        for group in groups.values()
    ]
    shared = list(os.path.commonprefix([path[:-1] for path in paths])) if len(paths) > 1 else []
    names = [".".join(path[len(shared) :]) for path in paths]
    if len(names) > MOST_PLACES:
        names[MOST_PLACES - 1 :] = [f"{len(names) - MOST_PLACES + 1} more"]
    text = ".".join([*shared, f"{{{', '.join(names)}}}"]) if shared else ", ".join(names)
    return one_line(text).replace('"', "'")


class Suite:
    """The distinct calls of one op, in the order in which the model first made them."""

    def __init__(self, op: str) -> None:
        self.op = op
        # What the rows leave out or change.
        self.notes: list[str] = []
        # By the case without its values.
        self._entries: dict[str, Entry] = {}
        self._skipped: dict[str, Counter[str]] = {}

    def add(self, layout: str, title: str, case: str, place: str) -> None:
        self._entries.setdefault(layout, Entry(title, case, Counter())).places[place] += 1

    def case_for(self, layout: str) -> str | None:
        return self._entries[layout].case if layout in self._entries else None

    def skip(self, reason: str, place: str) -> None:
        self._skipped.setdefault(one_line(reason), Counter())[place] += 1

    def note(self, text: str) -> None:
        if one_line(text) not in self.notes:
            self.notes.append(one_line(text))

    @property
    def rows(self) -> list[Row]:
        labels = [
            f"{title} {places_text(places)} ({calls_text(sum(places.values()))})"
            for title, _, places in self._entries.values()
        ]
        uses = Counter(labels)
        return [
            Row(
                label if uses[label] == 1 else f"{label} #{zlib.crc32(layout.encode()):08x}",
                entry.case,
                dict(entry.places),
            )
            for label, (layout, entry) in zip(labels, self._entries.items())
        ]

    @property
    def skipped(self) -> list[str]:
        """The calls that no case can express, with the reasons."""
        return [
            f"Skipped {calls_text(sum(places.values()))} from {places_text(places)}: {reason}"
            for reason, places in self._skipped.items()
        ]

    def remarks(self) -> list[str]:
        if self._entries:
            return [*self.skipped, *self.notes]
        lack = "could be expressed" if self._skipped else "was seen"
        return [f"No call of {self.op} {lack}.", *self.skipped, *self.notes]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file for `assay bench --suite` and `assay replay`."""
        if not self._entries:
            raise ValueError("\n".join(["The suite has no row to save.", *self.remarks()]))
        lines = [f"# {remark}" for remark in self.remarks()]
        lines += [f'"{row.label}" {row.case}' for row in self.rows]
        Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def __repr__(self) -> str:
        rows = self.rows
        total = calls_text(sum(row.calls for row in rows))
        lines = [f"Suite of {self.op}: {len(rows)} row{'' if len(rows) == 1 else 's'} from {total}"]
        for row in rows:
            lines += [f"  {row.label}", f"      {row.case}"]
        return "\n".join([*lines, *(f"  {remark}" for remark in self.remarks())])
