"""What a call can raise."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .report import Report


class UsageError(Exception):
    """The call, the op's definition or the set-up is at fault, so no kernel was judged."""

    __module__ = "assay"


class WithReport(Exception):
    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


class Failure(WithReport, AssertionError):
    """A kernel is wrong. `report.failures` has the shrunk cases."""

    __module__ = "assay"


class Inconclusive(WithReport):
    """Too little was proved for a pass. No fault was found, so this is no AssertionError."""

    __module__ = "assay"
